"""Rules that start a database server, or a display, for tests that expect one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import dirname
from shlex import quote

from msgspec.structs import replace

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.ecosystems.system import complaints, containers, servers
from forkyard.ecosystems.system.display import virtual_display
from forkyard.ecosystems.system.needs import LOOPBACK, Needs, is_local
from forkyard.recipes import edits
from forkyard.recipes.recipe import Recipe, Run, Serve, Step

_UNSET = r"KeyError: '{0}'|\b{0}\b.{{0,30}}\b(?:not set|unset|not defined|required|missing)\b"


def postgresql_service(failure: Failure) -> Changes:
    """No PostgreSQL answers, or ours lacks a role or a database."""
    rule = _Rule(servers.PostgreSQL(), complaints.POSTGRESQL, containers.POSTGRESQL)
    yield from rule.changes(failure)


def mysql_service(failure: Failure) -> Changes:
    """No MySQL answers, or ours lacks a user or a database. Debian's MySQL is MariaDB."""
    yield from _Rule(servers.MariaDB(), complaints.MYSQL, containers.MYSQL).changes(failure)


def redis_service(failure: Failure) -> Changes:
    """No Redis answers, or ours lacks the password that the project declares."""
    yield from _Rule(servers.Redis(), complaints.REDIS, containers.REDIS).changes(failure)


RULES = (postgresql_service, mysql_service, redis_service, virtual_display)


@dataclass(frozen=True)
class _Rule:
    server: servers.Server
    wording: complaints.Wording
    kind: containers.Kind

    def changes(self, failure: Failure) -> Changes:
        if failure.step:  # No step has a service to talk to.
            return
        text, recipe = f"{failure.text}\n{failure.skips}", failure.recipe
        declared = containers.read(failure.tree, self.kind, edits.variables(recipe))
        ports = (self.server.port, declared.port or self.server.port)
        evidence, sought = complaints.absence(self.wording, text, ports)
        if running := self._service_in(recipe):
            if evidence:
                yield "\n".join(evidence), self._reachable(recipe, sought, running)
            yield from self._accounts(recipe, text, declared, running)
        elif evidence := evidence or _unset(declared, text):
            yield "\n".join(evidence), self._started(recipe, sought, declared)

    def _service_in(self, recipe: Recipe) -> Serve | None:
        services = (step for step in recipe.steps if isinstance(step, Serve))
        return next((service for service in services if service.name == self.server.name), None)

    def _started(self, recipe: Recipe, sought: Needs, declared: Needs) -> Recipe:
        known = edits.variables(recipe)
        new = {name: value for name, value in declared.variables.items() if name not in known}
        # New variables may well send the tests to another port than the one that they tried.
        is_redirected = any(str(declared.port) in value for value in new.values())
        port = (None if is_redirected else sought.port) or declared.port or self.server.port
        recipe = edits.with_variables(edits.before_source(recipe, *self.server.installation), new)
        # Redis can't take both a password and none, so it gets one only once a client sends one.
        accounts = [] if self.kind is containers.REDIS else self.server.accounts(declared)
        ways = self._ways(sought.hosts | declared.hosts, sought.sockets)
        return edits.appending(recipe, *accounts, *ways, self.server.service(port))

    def _reachable(self, recipe: Recipe, sought: Needs, running: Serve) -> Recipe:
        service = self.server.service(sought.port) if sought.port else running
        return _before(recipe, running, [*self._ways(sought.hosts, sought.sockets)], service)

    def _accounts(self, recipe: Recipe, text: str, declared: Needs, running: Serve) -> Changes:
        evidence, missing = complaints.missing_accounts(self.wording, text)
        names = declared.passwords if self.kind is containers.REDIS else missing.passwords
        missing.passwords = {name: declared.passwords.get(name, "") for name in names}
        if evidence:
            steps: list[Step] = [*self.server.accounts(missing)]
            yield "\n".join(evidence), _before(recipe, running, steps, running)

    def _ways(self, hosts: set[str], sockets: set[str]) -> Iterator[Run]:
        """Steps after which those hosts and sockets lead to the server."""
        for host in sorted(filter(is_local, {host.lower() for host in hosts} - LOOPBACK)):
            line = quote(f"127.0.0.1 {host}")
            yield Run(f"Making {host} a name of this machine", f"echo {line} >>/etc/hosts")
        own = self.server.socket
        for path in sorted(sockets - {own, f"/var{own}"}):
            command = f"mkdir -p {quote(dirname(path))}\nln -sfT {own} {quote(path)}"
            yield Run(f"Linking {path} to {own}", command)


def _before(recipe: Recipe, running: Serve, steps: list[Step], service: Serve) -> Recipe:
    """With those of the steps that it lacks, and then a service in place of the running one."""
    if service == running and all(step in recipe.steps for step in steps):
        return recipe
    others = tuple(step for step in recipe.steps if step != running)
    return edits.appending(replace(recipe, steps=others), *steps, service)


def _unset(declared: Needs, text: str) -> list[str]:
    """A complaint about a variable that CI sets to lead to its container."""
    found = (re.search(_UNSET.format(name), text) for name in declared.variables)
    return [match[0] for match in found if match][:1]
