import hashlib

import pytest
from web import serving

from forkyard.errors import HostError
from forkyard.host.downloads import Client, Download, Refused

BODY = b"the content"
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def client():
    with Client("A remedy.") as client:
        yield client


def test_downloads_several_files(client, tmp_path):
    with serving(lambda _: (200, {}, BODY)) as url:
        client.download_all(Download(url, tmp_path / str(n), SHA256, len(BODY)) for n in range(20))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY] * 20


@pytest.mark.parametrize("body", [b"the c0ntent", BODY[:-1], BODY * 1000])
def test_a_wrong_download_leaves_no_file(client, tmp_path, body):
    with serving(lambda _: (200, {}, body)) as url, pytest.raises(HostError, match="hash"):
        client.download(Download(url, tmp_path / "file", SHA256, len(BODY)))
    assert not list(tmp_path.iterdir())


def test_retries_a_busy_server_and_a_cut_answer(client):
    answers = [
        (429, {"Retry-After": "0"}, b""),
        (200, {"Content-Length": 99}, b"cut"),
        (503, {"Retry-After": "0"}, b""),
        (200, {}, BODY),
    ]
    with serving(lambda _: answers.pop(0)) as url:
        assert client.get(url) == BODY


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (500, 4)])
def test_gives_up(client, status, attempts):
    asked = []

    def answer(request):
        asked.append(request.path)
        return status, {"Retry-After": "0"}, b""

    with serving(answer) as url, pytest.raises(Refused) as raised:
        client.get(url)
    assert (raised.value.status, len(asked)) == (status, attempts)


def test_an_error_shows_no_credential(client):
    with serving(lambda _: (403, {}, b"")) as url, pytest.raises(Refused) as raised:
        client.get(url.replace("//", "//me:secret@") + "/file?key=secret")
    assert str(raised.value) == f"{url}/file answered 403 Forbidden.\nA remedy."


def test_a_login_does_not_follow_a_redirect_to_another_server():
    def echo(request):
        return 200, {}, request.headers.get("Authorization", "none").encode()

    with (
        serving(echo) as other,
        serving(lambda _: (307, {"Location": other}, b"")) as url,
        Client("", login=("me", "secret")) as client,
    ):
        assert client.get(other).startswith(b"Basic ")
        assert client.get(url) == b"none"


def test_goes_through_a_proxy():
    with (
        serving(lambda _: (404, {}, b"")) as url,
        serving(lambda request: (200, {}, request.path.encode())) as proxy,
        Client("", proxy=proxy) as client,
    ):
        assert client.get(f"{url}/file").decode() == f"{url}/file"
