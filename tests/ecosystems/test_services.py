"""The rules for servers and the display, with real drivers."""

import pytest
from python_projects import CHECKOUT, build, write

import forkyard
from forkyard.ecosystems import rules
from forkyard.ecosystems.system.services import RULES
from forkyard.ecosystems.tree import Tree
from forkyard.recipes import edits
from forkyard.recipes.recipe import Recipe, Run, Serve

pytestmark = pytest.mark.slow

AWKWARD = "a'b\"c`;$(x)"


def built_from(folder, requirements, tests, files=None):
    files = {"requirements.txt": requirements, "tests/test_it.py": tests, **(files or {})}
    built = build(folder, files, date="2024-06-01", python="3.11")
    assert built.verdict == "verified" and not built.tests.failed, built.diagnosis
    return built


def repairs(folder, log, recipe=Recipe((CHECKOUT,))):  # noqa: B008 (it is immutable)
    return list(rules.apply(RULES, rules.Failure(recipe, Tree(folder), None, log)))


def assert_each_is_understood(folder, built, rule):
    """Without the service, each test's message is enough for the rule, and so is its evidence."""
    with forkyard.Sandbox(built.name, services=False) as box:
        results = forkyard.run_tests(box).results
    for result in results:
        found = repairs(folder / "empty", result.message)
        assert [repair.rule for repair in found] == [rule], result
        assert repairs(folder / "empty", found[0].evidence.replace("; ", "\n")) == found


def test_postgresql_service(store, tmp_path):
    tests = f"""
        import asyncio, asyncpg, pg8000, psycopg, psycopg2

        def test_psycopg2():
            psycopg2.connect(host="localhost", user="postgres", password="any")
        def test_socket():
            psycopg2.connect(dbname="postgres")
        def test_psycopg():
            psycopg.connect(host="127.0.0.1", user="app", dbname={AWKWARD!r})
        def test_asyncpg():
            asyncio.run(asyncpg.connect("postgres://postgres@localhost"))
        def test_pg8000():
            pg8000.connect("postgres", host="db")
    """
    built = built_from(tmp_path, "psycopg2-binary\npsycopg[binary]\nasyncpg\npg8000", tests)
    assert [repair.rule for repair in built.repairs] == ["postgresql-service"] * 3
    assert_each_is_understood(tmp_path, built, "postgresql-service")
    with forkyard.Sandbox(built.name) as box:
        box.run("psql postgres -c 'create table t as select 42'")
        with box.fork() as child:
            assert child.run("psql postgres -Atc 'table t'").stdout == "42\n"


def test_mysql_service(store, tmp_path):
    tests = """
        import mysql.connector, pymysql

        def test_pymysql():
            pymysql.connect(host="db", user="anyone", password="any", database="sho`p")
        def test_socket():
            pymysql.connect(unix_socket="/run/mysqld/mysqld.sock")
        def test_connector():
            mysql.connector.connect(user="root", password="any", use_pure=True)
        def test_the_c_library():
            mysql.connector.connect(user="root", unix_socket="/tmp/mysql.sock")
    """
    built = built_from(tmp_path, "pymysql\nmysql-connector-python", tests)
    assert [repair.rule for repair in built.repairs] == ["mysql-service"] * 2
    assert_each_is_understood(tmp_path, built, "mysql-service")
    with forkyard.Sandbox(built.name) as box:
        box.run("mariadb -e 'create database d; create table d.t select 42 as n'")
        with box.fork() as child:
            assert child.run("mariadb -Ne 'select n from d.t'").stdout == "42\n"


def test_redis_service_as_a_workflow_declares_it(store, tmp_path):
    workflow = """
        jobs:
          test:
            services:
              cache: {image: "redis:7", ports: ["6380:6379"]}
            env: {CACHE_URL: "redis://:it's@cache:6380/1"}
    """
    tests = """
        import os, redis

        def test_it():
            assert redis.from_url(os.environ.get("CACHE_URL", "redis://localhost")).ping()
    """
    built = built_from(tmp_path, "redis", tests, {".github/workflows/ci.yml": workflow})
    assert [repair.rule for repair in built.repairs] == ["redis-service"] * 2
    assert_each_is_understood(tmp_path, built, "redis-service")


def test_virtual_display(store, tmp_path):
    tests = """
        import os, tkinter, pytest, Xlib.display

        def test_tk():
            tkinter.Tk()
        def test_xlib():
            Xlib.display.Display()
        @pytest.mark.skipif(not os.path.exists("/tmp/.X11-unix/X99"), reason="needs an X server")
        def test_skipped():
            pass
    """
    built = built_from(tmp_path, "python-xlib", tests)
    assert (built.repairs[-1].rule, built.tests.passed) == ("virtual-display", 3)
    assert_each_is_understood(tmp_path, built, "virtual-display")


COMPOSE = """
    services:
      web:
        build: .
        environment: ["DATABASE_URL=postgres://shop:pw@store:5433/orders", "TOKEN=secret"]
      store:
        image: postgres:16
        environment: {POSTGRES_USER: "${WHO:-owner}"}
"""
GITLAB = """
    test:
      services: [{name: "postgres:16", alias: store}]
      variables: {POSTGRES_USER: owner, DATABASE_URL: "postgres://shop:pw@store:5433/orders"}
"""


@pytest.mark.parametrize("files", [{"docker-compose.yml": COMPOSE}, {".gitlab-ci.yml": GITLAB}])
@pytest.mark.parametrize("log", ["KeyError: 'DATABASE_URL'", "connect ECONNREFUSED ::1:5432"])
def test_what_the_project_declares_is_made_at_once(tmp_path, files, log):
    (repair,) = repairs(write(tmp_path, files), log)
    titles = [step.title for step in repair.recipe.steps if isinstance(step, Run)]
    assert titles[-2:] == [
        "Making users and databases in PostgreSQL: owner, shop, orders",
        "Making store a name of this machine",
    ]
    assert isinstance(last := repair.recipe.steps[-1], Serve) and "-p 5433" in last.command
    assert edits.variables(repair.recipe).keys() - {"POSTGRES_USER"} == {"DATABASE_URL"}


@pytest.mark.parametrize(
    "log",
    [
        'could not translate host name "db.example.com" to address',
        "Can't connect to MySQL server on '192.0.2.1:3306' (101)",
        "Error 2 connecting to /tmp/pytest-0/own/redis.sock. No such file or directory.",
        "Connect call failed ('127.0.0.1', 8080)",
        'FATAL:  role "of_their_own_server" does not exist',
    ],
)
def test_other_servers_are_not_ours_to_start(tmp_path, log):
    write(tmp_path, {"docker-compose.yml": "services: [", ".gitlab-ci.yml": "services: [[], 3]"})
    assert repairs(tmp_path, log) == []
