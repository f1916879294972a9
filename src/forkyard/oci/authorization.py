"""Answers a registry's challenges: with the user's password, or with a token got for it."""

import re
from base64 import b64encode
from collections.abc import Generator
from functools import cached_property

import httpx2
import msgspec

from forkyard.errors import HostError
from forkyard.oci import credentials
from forkyard.oci.credentials import Login
from forkyard.oci.references import Reference, is_loopback


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class Authorization(httpx2.Auth):
    """For some actions on one repository. No other server is told the result."""

    def __init__(self, reference: Reference, actions: str) -> None:
        self._reference = reference
        self._scope = f"repository:{reference.repository}:{actions}"
        self._header = ""

    def sync_auth_flow(
        self, request: httpx2.Request
    ) -> Generator[httpx2.Request, httpx2.Response, None]:
        if self._header and self._is_registry(request.url):
            request.headers["Authorization"] = self._header
        response = yield request
        if response.status_code != 401 or not self._is_registry(response.url):
            return
        scheme, _, details = response.headers.get("WWW-Authenticate", "").partition(" ")
        if scheme.lower() == "bearer":
            asking = self._asking(details)
            asking.extensions = request.extensions
            if not (granted := (yield asking)).is_success:
                return
            self._header = f"Bearer {self._token(granted.read())}"
        elif self._login:
            self._header = _basic(self._login)
        else:
            return
        request.headers["Authorization"] = self._header
        yield request

    @cached_property
    def _login(self) -> Login | None:
        return credentials.find(self._reference.registry)

    def _is_registry(self, url: httpx2.URL) -> bool:
        own = httpx2.URL(self._reference.url)
        return (url.scheme, url.netloc) == (own.scheme, own.netloc)

    def _asking(self, challenge: str) -> httpx2.Request:
        told = {name.lower(): value for name, value in re.findall(r'(\w+)="([^"]*)"', challenge)}
        realm, login = told.get("realm", ""), self._login
        on_this_machine = is_loopback(self._reference.url) and is_loopback(realm)
        if not (realm.startswith("https://") or on_this_machine):
            raise HostError(f"{self._reference.registry} names no https token service.")
        query = {"service": told.get("service", ""), "scope": self._scope}
        if login and login.is_token:
            form = {"grant_type": "refresh_token", "refresh_token": login.secret}
            return httpx2.Request("POST", realm, data=query | form | {"client_id": "forkyard"})
        headers = {"Authorization": _basic(login)} if login else {}
        return httpx2.Request("GET", httpx2.URL(realm).copy_merge_params(query), headers=headers)

    def _token(self, answer: bytes) -> str:
        try:
            grant = msgspec.json.decode(answer, type=_Grant)
        except msgspec.DecodeError:
            grant = _Grant()
        if not re.fullmatch(r"[!-~]+", token := grant.token or grant.access_token):
            raise HostError(f"{self._reference.registry} granted no token.")
        return token


def _basic(login: Login) -> str:
    return f"Basic {b64encode(':'.join(login).encode()).decode()}"
