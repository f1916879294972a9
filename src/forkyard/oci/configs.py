"""An environment's settings as an image's configuration, and back."""

import shlex
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from forkyard.oci.documents import Digest, Platform
from forkyard.recipes.recipe import Recipe, Suite
from forkyard.store.environment import Environment, Health, Image, Service

LABEL = "forkyard.environment"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_FORMAT = 1
_NANO = 10**9


class _Check(msgspec.Struct, rename="pascal", omit_defaults=True):
    test: list[str] | None = None
    interval: int = 0
    timeout: int = 0
    start_period: int = 0
    retries: int = 0


class _Settings(msgspec.Struct, rename="pascal", omit_defaults=True):
    user: str | None = None
    env: list[str] | None = None
    working_dir: str | None = None
    entrypoint: list[str] | None = None
    cmd: list[str] | None = None
    shell: list[str] | None = None
    labels: dict[str, str] | None = None
    exposed_ports: dict[str, Any] | None = None
    volumes: dict[str, Any] | None = None
    stop_signal: str | None = None
    healthcheck: _Check | None = None
    on_build: list[str] | None = None


class _Layers(msgspec.Struct):
    type: str
    diff_ids: list[Digest] | None = None


class _Made(msgspec.Struct):
    created_by: str = ""


class Config(msgspec.Struct, omit_defaults=True):
    architecture: str
    os: str
    rootfs: _Layers
    variant: str = ""
    config: _Settings | None = None
    history: list[_Made] | None = None

    @property
    def platform(self) -> Platform:
        return Platform(self.os, self.architecture, self.variant)


class _Own(msgspec.Struct, omit_defaults=True):
    """What an image has no place for, kept in a label."""

    format: int
    suite: Suite | None = None
    services: tuple[Service, ...] = ()
    base: str | None = None


def environment(config: Config, layers: tuple[str, ...]) -> Environment:
    """The environment of an image whose layers are these."""
    given = config.config or _Settings()
    check = given.healthcheck
    image = Image(
        user=given.user or "",
        entrypoint=tuple(given.entrypoint or ()),
        command=tuple(given.cmd or ()),
        shell=tuple(given.shell or ()),
        labels=given.labels or {},
        ports=tuple(given.exposed_ports or ()),
        volumes=tuple(given.volumes or ()),
        stop_signal=given.stop_signal or "",
        health=_health(check) if check else None,
        triggers=tuple(given.on_build or ()),
        platform="" if config.platform.suits(Platform.native()) else str(config.platform),
        history=tuple(each.created_by for each in config.history or () if each.created_by),
    )
    pairs = (line.partition("=") for line in given.env or () if "\0" not in line)
    variables = {"PATH": PATH} | {name: value for name, _, value in pairs if name}
    directory = "/" + (given.working_dir or "").lstrip("/")
    return with_label_read(Environment(layers, directory, variables, image=image))


def with_label_read(found: Environment) -> Environment:
    """With the suite and the services that an export left in its label."""
    if not (image := found.image):
        return found
    labels = dict(image.labels)
    try:
        own = msgspec.json.decode(labels.pop(LABEL), type=_Own)
    except (KeyError, msgspec.DecodeError):
        return found
    if own.format > _FORMAT:
        return found
    image = replace(image, labels=labels)
    if image.entrypoint[: len(serving := _serving(own.services))] == serving:
        image = replace(image, entrypoint=image.entrypoint[len(serving) :])
    recipe = Recipe((), own.suite) if own.suite else None
    return replace(found, image=image, recipe=recipe, services=own.services, base=own.base)


def as_image(exported: Environment) -> Environment:
    """For where forkyard is not: its entrypoint starts the services, and its command the tests."""
    suite, services = exported.suite, exported.services
    image = exported.image or Image(command=("bash", "-c", _testing(suite)) if suite else ("bash",))
    if suite or services or exported.base:
        own = msgspec.json.encode(_Own(_FORMAT, suite, services, exported.base)).decode()
        image = replace(image, labels=image.labels | {LABEL: own})
    image = replace(image, entrypoint=_serving(services) + image.entrypoint)
    return replace(exported, image=image, variables=without_home(exported))


def without_home(found: Environment) -> dict[str, str]:
    """Its variables, less the HOME of the base. In an image, that follows from the user."""
    is_bases = not found.image and found.variables.get("HOME") == "/root"
    return {
        name: value for name, value in found.variables.items() if name != "HOME" or not is_bases
    }


def config(exported: Environment, diff_ids: list[str]) -> Config:
    """It holds no time, so that it is the same at each export."""
    exported = as_image(exported)
    image = exported.image or Image()
    settings = _Settings(
        user=image.user or None,
        env=[f"{name}={value}" for name, value in exported.variables.items()],
        working_dir=exported.directory,
        entrypoint=list(image.entrypoint) or None,
        cmd=list(image.command) or None,
        shell=list(image.shell) or None,
        labels=image.labels or None,
        exposed_ports={port: {} for port in image.ports} or None,
        volumes={path: {} for path in image.volumes} or None,
        stop_signal=image.stop_signal or None,
        healthcheck=_check(image.health) if image.health else None,
        on_build=list(image.triggers) or None,
    )
    platform = Platform.parse(image.platform) if image.platform else Platform.native()
    layers = _Layers("layers", diff_ids)
    return Config(platform.architecture, platform.os, layers, platform.variant, settings)


def _health(check: _Check) -> Health:
    seconds = (each / _NANO for each in (check.interval, check.timeout, check.start_period))
    interval, timeout, start_period = seconds
    return Health(tuple(check.test or ()), interval, timeout, start_period, check.retries)


def _check(health: Health) -> _Check:
    times = (round(each * _NANO) for each in (health.interval, health.timeout, health.start_period))
    interval, timeout, start_period = times
    return _Check(list(health.test), interval, timeout, start_period, health.retries)


def _testing(suite: Suite) -> str:
    """Bash that runs every part, and fails if any does."""
    parts = [
        " && ".join(
            filter(None, (f"cd {shlex.quote(p.directory)}", _path(p), p.prepare, p.command))
        )
        for p in suite.parts
    ]
    if len(parts) > 1:
        parts = [*(f"({part}\n) || status=1" for part in parts), "exit ${status-0}"]
    return as_user(suite.user, "\n".join(parts))


def _path(suite: Suite) -> str:
    return f'PATH={shlex.quote(suite.path)}:"$PATH"' if suite.path else ""


def as_user(user: str | None, script: str) -> str:
    """Bash by which root has another user run a script, with the same variables."""
    if not user:
        return script
    name, _, group = user.partition(":")
    command = ["runuser", "-u", name, *(["-g", group] if group else []), "--", "bash", "-c", script]
    return shlex.join(command)


def _serving(services: tuple[Service, ...]) -> tuple[str, ...]:
    lines = [line for service in services for line in _starting(service)]
    return ("bash", "-c", "\n".join([*lines, 'exec "$@"']), "--") if services else ()


def _starting(service: Service) -> Iterator[str]:
    def line(command: str) -> str:
        return f"(cd {shlex.quote(service.directory)} && {as_user(service.user, command)}\n)"

    yield f"{line(service.command)} >/tmp/{service.name}.log 2>&1 &"
    if (ready := service.ready) is not None:
        probe = f"(: </dev/tcp/localhost/{ready})" if isinstance(ready, int) else line(ready)
        wait = f"until {probe} >/dev/null 2>&1; do ((SECONDS < {service.timeout:.0f})) || exit 125"
        yield f"SECONDS=0; {wait}; sleep 0.1; done"
