"""How Debian's PostgreSQL, MariaDB and Redis are set up for tests: trusting, and quick to start.

Their data folders are made at build time and kept small, since a sandbox copies each file that a
server opens for writing.
"""

from collections.abc import Iterable
from shlex import quote
from typing import Protocol

from forkyard.ecosystems.system.needs import Needs
from forkyard.recipes.recipe import Apt, Run, Serve, Step


class Server(Protocol):
    """One kind of server."""

    name: str
    port: int
    installation: tuple[Step, ...]
    """The same for every project."""
    socket: str
    """Where it also listens, when on its usual port."""

    def accounts(self, needs: Needs) -> list[Run]:
        """Steps that make the users and the databases, where they are missing."""

    def service(self, port: int) -> Serve:
        """The step that has it running."""


class PostgreSQL:
    name, port, socket = "postgresql", 5432, "/run/postgresql/.s.PGSQL.5432"
    _BIN, _DATA = "/usr/lib/postgresql/*/bin", "/var/lib/postgresql/data"
    # Commits stay synchronous, or a fork would lack the latest.
    _SETTINGS = """\
fsync = off
full_page_writes = off
jit = off
min_wal_size = 2MB
max_wal_size = 64MB
max_prepared_transactions = 16
unix_socket_directories = '/run/postgresql, /tmp'
"""
    _ALONE = f"{_BIN}/postgres --single -D {_DATA} postgres >/dev/null"
    installation: tuple[Step, ...] = (
        Run(
            "Asking Debian to make no PostgreSQL cluster",
            "mkdir -p /etc/postgresql-common/createcluster.d\n"
            "echo create_main_cluster = false >/etc/postgresql-common/createcluster.d/none.conf",
        ),
        Apt(("postgresql",)),
        Run(
            "Initialising PostgreSQL",
            f"cd /\n{_BIN}/initdb -D {_DATA} --auth=trust --locale=C.UTF-8 --no-sync"
            f" --wal-segsize=1\nprintf %s {quote(_SETTINGS)} >>{_DATA}/postgresql.conf\n"
            # A client that names no user gives that of its process.
            f"echo CREATE USER root SUPERUSER | {_ALONE}",
            user="postgres",
        ),
    )

    def accounts(self, needs: Needs) -> list[Run]:
        users = _plain(needs.passwords.keys() - {"postgres", "root"})
        databases = _plain(needs.databases - {"postgres"})
        statements = [f"CREATE USER {_quoted(name)} SUPERUSER" for name in users]
        statements += [f"CREATE DATABASE {_quoted(name)} STRATEGY file_copy" for name in databases]
        title = _title("PostgreSQL", [*users, *databases])
        return [Run(title, _fed(statements, self._ALONE), "postgres")] if statements else []

    def service(self, port: int) -> Serve:
        locks = f"{self._DATA}/postmaster.pid /run/postgresql/.s.PGSQL.* /tmp/.s.PGSQL.{port}*"
        return Serve(
            self.name,
            f"cd /; rm -f {locks}; exec {self._BIN}/postgres -D {self._DATA} -p {port}",
            # Its port opens before it takes logins. The project's PG variables are not for this.
            ready=f"exec -c {self._BIN}/pg_isready -q -h /run/postgresql -p {port} -U postgres",
            user="postgres",
        )


class MariaDB:
    name, port, socket = "mysql", 3306, "/run/mysqld/mysqld.sock"
    _OPTIONS = (
        "--no-defaults --user=root --datadir=/var/lib/mysql-data --character-set-server=utf8mb4"
        " --innodb-log-file-size=4M --innodb-log-buffer-size=2M --innodb-buffer-pool-size=64M"
        " --innodb-data-file-path=ibdata1:3M:autoextend --innodb-autoextend-increment=1"
        " --innodb-temp-data-file-path=ibtmp1:3M:autoextend --innodb-use-native-aio=0"
        " --innodb-doublewrite=0 --innodb-flush-log-at-trx-commit=2 --debug-no-sync"
        " --innodb-flush-method=nosync"
    )
    installation: tuple[Step, ...] = (
        Apt(("mariadb-client-core", "mariadb-server-core")),
        Run(
            "Initialising MariaDB",
            "mkdir -p /run/mysqld\n"
            f"mariadb-install-db {_OPTIONS} --auth-root-authentication-method=normal"
            " --skip-name-resolve --skip-test-db",
        ),
    )

    def accounts(self, needs: Needs) -> list[Run]:
        # Accounts count only once a test has turned the checks on, with FLUSH PRIVILEGES.
        users, databases = _plain(needs.passwords), _plain(needs.databases)
        statements = [f"CREATE DATABASE IF NOT EXISTS {_quoted(name, '`')};" for name in databases]
        for name in users:
            user, password = _quoted(name, "'"), _quoted(needs.passwords[name], "'")
            statements += [
                f"GRANT ALL ON *.* TO {user}@'{host}' IDENTIFIED BY {password} WITH GRANT OPTION;"
                for host in ("localhost", "%")
            ]
        opening = ["SET sql_mode = NO_BACKSLASH_ESCAPES;", "FLUSH PRIVILEGES;"]
        command = _fed([*opening, *statements], f"/usr/sbin/mariadbd {self._OPTIONS} --bootstrap")
        return [Run(_title("MariaDB", [*users, *databases]), command)] if statements else []

    def service(self, port: int) -> Serve:
        listening = f"--port={port} --bind-address=localhost --socket={self.socket}"
        command = f"exec /usr/sbin/mariadbd {self._OPTIONS} {listening} --skip-grant-tables"
        return Serve(self.name, command, ready=port)


class Redis:
    name, port, socket = "redis", 6379, "/run/redis.sock"
    installation: tuple[Step, ...] = (Apt(("redis-server",)),)
    _SETTINGS = "/etc/redis/tests.conf"

    def accounts(self, needs: Needs) -> list[Run]:
        """Any password will do with a user's name, but one given alone must be the right one."""
        lines = [
            f"requirepass {_escaped(password)}"
            if name == "default"
            else f"user {_escaped(name)} on nopass ~* &* +@all"
            for name in _plain(needs.passwords)
            if (password := needs.passwords[name]) or name != "default"
        ]
        command = _fed(lines, f"cat >>{self._SETTINGS}")
        return [Run(_title("Redis", _plain(needs.passwords)), command)] if lines else []

    def service(self, port: int) -> Serve:
        listening = f"--port {port} --bind 127.0.0.1 -::1 --unixsocket {self.socket}"
        server = f"exec /usr/bin/redis-server - {listening} --dir /var/lib/redis --save ''"
        return Serve(self.name, f"{server} < <(cat {self._SETTINGS} 2>/dev/null)", ready=port)


def _plain(names: Iterable[str]) -> list[str]:
    """Each statement has one line, so a name must fit in one."""
    return sorted(name for name in names if 0 < len(name) < 64 and name.isprintable())


def _quoted(text: str, mark: str = '"') -> str:
    line = "".join(filter(str.isprintable, text))
    return mark + line.replace(mark, 2 * mark) + mark


def _escaped(text: str) -> str:
    """As a string in Redis's settings."""
    return '"' + "".join(f"\\x{byte:02x}" for byte in text.encode(errors="replace")) + '"'


def _fed(lines: list[str], command: str) -> str:
    return f"cd /\nprintf '%s\\n' {' '.join(map(quote, lines))} | {command}"


def _title(server: str, names: list[str]) -> str:
    return f"Making users and databases in {server}: {', '.join(dict.fromkeys(names))}"
