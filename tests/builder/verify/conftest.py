"""Fresh sandboxes with an empty /testbed, on the oldest and the newest Python and pytest."""

import pytest

import forkyard
from forkyard.images import environments
from forkyard.sandbox.sandbox import Sandbox

PLUGINS = ["pytest", "pytest-cov", "pytest-xdist"]


def build(store, folder, requirements, **options):
    (folder / "requirements.txt").write_text("\n".join(requirements))
    (folder / "test_it.py").write_text("def test_it(): pass")
    built = forkyard.build(folder, name=f"verify-{options['python']}", **options)
    assert built.verdict == "verified", built.cause
    return environments.find(store, built.name).environment


@pytest.fixture(scope="session")
def oldest(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oldest")
    return build(store, folder, PLUGINS, python="2.7", as_of="2018-01-01")


@pytest.fixture(scope="session")
def newest(store, tmp_path_factory):
    requirements = [*PLUGINS, "django", "freezegun", "pyfakefs"]
    return build(
        store, tmp_path_factory.mktemp("newest"), requirements, python="3.15", as_of="today"
    )


def emptied(store, environment):
    with Sandbox(store, environment) as box:
        box.run(["find", "/testbed", "-mindepth", "1", "-delete"])
        yield box


@pytest.fixture
def box(store, newest):
    yield from emptied(store, newest)


@pytest.fixture(params=["oldest", "newest"])
def any_box(store, request):
    yield from emptied(store, request.getfixturevalue(request.param))
