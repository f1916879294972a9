import pytest
from projects import build

PROJECT = {
    "pyproject.toml": """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
        [project]
        name = "demo"
        version = "1"
        description = ""
        dependencies = ["markupsafe", "docopt"]
    """,
    "demo.py": "import docopt, markupsafe",
    "forkyard.toml": """
        python = "3.12"
        apt = ["ed"]
        variables.NOTE = 'a "b" $c \\'
        services.clock = { run = "touch /dev/shm/up; sleep 999", ready = "test -e /dev/shm/up" }
        reproduce = { commands = ["python -c 'print(6 * 7)' >answer"], outputs = ["answer"] }
        steps.mark = '''
        cat >/mark <<'END'
        # it's $kept
        END'''
    """,
    "test_demo.py": """
        import os, shutil, pytest, demo
        def test_tool(): assert shutil.which("ed")
        def test_service(): assert os.path.exists("/dev/shm/up")
        def test_variable(): assert os.environ["NOTE"] == 'a "b" $c \\\\'
        def test_step(): assert open("/mark").read() == "# it's $kept\\n"
        def test_skipped(): pytest.skip()
    """,
}


@pytest.fixture(scope="package")
def source(tmp_path_factory):
    return tmp_path_factory.mktemp("portable")


@pytest.fixture(scope="package")
def built(store, source):
    """A project with a wheel, a source archive, a Debian package, a service and an output."""
    made = build(source, PROJECT)
    assert (made.verdict, made.tests.passed) == ("verified", 4)
    return made
