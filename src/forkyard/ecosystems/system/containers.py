"""What a project's CI and compose files say of a database server that runs in a container."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from forkyard.ecosystems.documents import Table, items, string, strings, table, yaml
from forkyard.ecosystems.system.needs import Needs, as_port, is_local
from forkyard.ecosystems.tree import Tree
from forkyard.errors import InputError

_FILES = (
    *(".github/workflows/*.y*ml", ".gitlab-ci.y*ml"),
    *("*compose*test*.y*ml", "test*/*compose*.y*ml", "*compose*.y*ml"),
)
_MAPPED_PORT = re.compile(r"\$\{\{\s*job\.services\.[\w-]+\.ports\[\W?(\d+)\W?\]\s*\}\}")
_DEFAULTED = re.compile(r"\$\{\w+:?-([^{}]*)\}")
_HOSTS = ("HOST", "HOSTNAME", "SERVER")
_USERS = ("USER", "USERNAME")
_DATABASES = ("DB", "DATABASE", "NAME")
_SETTINGS = (*_HOSTS, *_USERS, *_DATABASES, "PORT", "PASS", "PASSWORD")
"""How the names of variables end."""


@dataclass(frozen=True)
class Kind:
    """Patterns for the names that a kind of server goes by."""

    images: str
    schemes: str
    variables: str
    """For the start of a variable's name, or of a word in it."""
    superuser: str


POSTGRESQL = Kind(
    r"postgres|postgis|timescale|pgvector",
    r"postgres(ql)?|postgis|pgsql",
    r"PG|POSTGRES|PSQL|DB_|DATABASE_",
    "postgres",
)
MYSQL = Kind(r"mysql|mariadb|percona", r"mysql2?|mariadb", r"MYSQL|MARIADB|DB_|DATABASE_", "root")
REDIS = Kind(r"redis|valkey", r"redis|valkey", r"REDIS|VALKEY", "default")


def read(tree: Tree, kind: Kind, in_force: Mapping[str, str]) -> Needs:
    """What the first job or compose file with such a container says, and the recipe's variables."""
    needs = Needs()
    for services, variables in _groups(Tree(tree.root)):
        if name := next((name for name in services if _is_of(kind, services[name])), None):
            _read_container(needs, kind, name, table(services[name]))
            needs.variables = _concerning(kind, variables)
            break
    _read_variables(needs, kind, needs.variables | _concerning(kind, in_force))
    return needs


def _groups(tree: Tree) -> Iterator[tuple[Table, dict[str, str]]]:
    """Containers by name, with the variables of what runs beside them."""
    for file in tree.files(*_FILES):
        with suppress(InputError):
            document = yaml(file)
            for job in map(table, table(document, "jobs").values()):
                scopes = (document, job, *items(job.get("steps")))
                yield table(job, "services"), _merged([table(scope, "env") for scope in scopes])
            for job in map(table, (document, *document.values())):
                if isinstance(listed := job.get("services"), list):
                    variables = _merged([document.get("variables"), job.get("variables")])
                    yield _gitlab(listed, variables), variables
            services = table(document, "services")
            built = [each for each in map(table, services.values()) if "build" in each]
            yield services, _merged([each.get("environment") for each in built])


def _gitlab(services: list[object], variables: dict[str, str]) -> Table:
    found = {}
    for service in services:
        image = string(service) or string(table(service).get("name"))
        name = string(table(service).get("alias")) or image.partition(":")[0].replace("/", "-")
        found[name] = {"image": image, "env": variables}
    return found


def _is_of(kind: Kind, container: object) -> bool:
    image = (string(container) or string(table(container).get("image"))).rpartition("/")[2]
    return bool(re.match(kind.images, image)) and not re.search("admin|exporter|commander", image)


def _merged(scopes: list[object]) -> dict[str, str]:
    """Tables or lists of NAME=VALUE as one table, without values that only CI could work out."""
    found = {}
    for scope in scopes:
        for name, value in (
            *table(scope).items(),
            *(s.partition("=")[::2] for s in strings(scope)),
        ):
            text = _filled(string(value))
            if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and text.isprintable():
                found[name] = text
    return {name: text for name, text in found.items() if "$" not in text}


def _filled(text: str) -> str:
    return _DEFAULTED.sub(r"\1", _MAPPED_PORT.sub(r"\1", text))


def _read_container(needs: Needs, kind: Kind, name: str, container: Table) -> None:
    needs.hosts |= set(filter(is_local, (name, string(container.get("hostname")))))
    for mapping in strings(container.get("ports"))[:1]:
        needs.port = as_port(_filled(mapping).partition("/")[0].split(":")[-2:][0])
    own = _merged([container.get("env"), container.get("environment")])
    settings = {name.partition("_")[2]: value for name, value in _concerning(kind, own).items()}
    if "ROOT_PASSWORD" in settings:
        needs.add_user(kind.superuser, settings["ROOT_PASSWORD"])
    command = _filled(" ".join(strings(container.get("command"))))
    for password in re.findall(r"--requirepass[ =]['\"]?([^\s'\"$]+)", command):
        needs.add_user(kind.superuser, password)
    user = settings.get("USER") or kind.superuser
    needs.add_user(user, settings.get("PASSWORD", ""))
    # PostgreSQL's image names the database after the user, unless told otherwise.
    unnamed = user if kind is POSTGRESQL else ""
    needs.databases.add(settings.get("DB") or settings.get("DATABASE") or unnamed)


def _concerning(kind: Kind, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that lead to a local server of this kind."""
    return {name: value for name, value in variables.items() if _concerns(kind, name, value)}


def _concerns(kind: Kind, name: str, value: str) -> bool:
    if "://" in value:
        return _address(kind, value) is not None
    is_named_so = re.search(rf"(^|_)({kind.variables})", name) and name.endswith(_SETTINGS)
    return bool(is_named_so) and (is_local(value) or not name.endswith(_HOSTS))


def _address(kind: Kind, text: str) -> Needs | None:
    """What a URL asks for, if it is that of a local server of this kind."""
    with suppress(ValueError):
        url = urlsplit(text)
        if re.fullmatch(rf"({kind.schemes})(\+\w+)?", url.scheme) and is_local(url.hostname or ""):
            login = {unquote(url.username or kind.superuser): unquote(url.password or "")}
            database = unquote(url.path.removeprefix("/"))
            return Needs(url.port, {url.hostname or ""}, passwords=login, databases={database})
    return None


def _read_variables(needs: Needs, kind: Kind, variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if address := _address(kind, value):
            needs.port = address.port or needs.port
            needs.hosts |= address.hosts
            needs.databases |= address.databases
            needs.add_user(*address.passwords.popitem())
        elif name.endswith("PORT"):
            needs.port = as_port(value) or needs.port
        elif name.endswith(_HOSTS):
            needs.hosts.add(value)
        elif name.endswith(_USERS):
            needs.add_user(value)
        elif name.endswith(_DATABASES):
            needs.databases.add(value)
