"""What Python steps download, against indexes on loopback."""

import logging
import os
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from origins import member, serve, tar, zipped

from forkyard.host import nvidia
from forkyard.images import torch_relay
from forkyard.images.executor import Executor
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import PYTHON_PREFIX, PythonPackages, Toolchain
from forkyard.sandbox.sandbox import Sandbox
from forkyard.store.store import Store

pytestmark = pytest.mark.slow

TOOLS = ("pip", "setuptools", "wheel", "packaging")
BACKEND = """
import shutil
def build_wheel(folder, *_):
    shutil.copy("built.zip", folder + "/unbuilt-1-py3-none-any.whl")
    return "unbuilt-1-py3-none-any.whl"
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def wheel(name, version="1", needs=(), size=0):
    info = f"{name}-{version}.dist-info"
    requires = "".join(f"Requires-Dist: {line}\n" for line in needs)
    files = {
        f"{name}.bin": bytes(size),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{info}/RECORD"
    return zipped(files | {record: "".join(f"{path},,\n" for path in (*files, record))})


def publish(site, name, version="1", year=2020, needs=(), size=0, listed_size=None):
    """A wheel with its metadata beside it, so that only a real download asks for it."""
    filename, content = f"{name}-{version}-py3-none-any.whl", wheel(name, version, needs, size)
    uploaded = year and f"{year}-01-01T00:00:00Z"
    site.publish(
        name, filename, content, uploaded, core_metadata=True, size=listed_size or len(content)
    )
    start = content.index(b"Metadata-Version")
    metadata = content[start : content.index(b"PK", start)]
    site.pages[f"/files/{filename}.metadata"] = "text/plain", metadata


def publish_source(site, needs):
    files = {
        "backend.py": BACKEND.encode(),
        "pyproject.toml": PYPROJECT.encode(),
        "built.zip": wheel("unbuilt", needs=needs),
    }
    archive = tar(*(member(f"unbuilt-1/{path}", content) for path, content in files.items()))
    site.publish("unbuilt", "unbuilt-1.tar.gz", archive, "2020-01-01T00:00:00Z")


@pytest.fixture
def site():
    with serve() as site:
        site.private = False
        yield site


@pytest.fixture
def install(store, base, site, tmp_path, monkeypatch):
    """Applies a step for each list of requirements. Gives the versions installed."""
    monkeypatch.setattr(nvidia, "DEVICES", tmp_path)
    # A port may come round again, and find an earlier test's pages in the cache.
    prefix = f"/{os.urandom(8).hex()}"

    def install(*lists, **settings):
        pages = [page for page in site.pages if page.startswith("/simple/")]
        site.pages |= {prefix + page: site.pages[page] for page in pages}
        url = site.login_url if site.private else site.url
        settings = {"index_url": f"{url}{prefix}/simple", "torch_index": "auto"} | settings
        changed = Store(replace(store.settings, **settings))
        with changed.workspace() as workspace:
            executor = Executor(workspace, base, None)
            executor.apply(Toolchain(prefix=PYTHON_PREFIX, packages=("python 3.11.*",)))
            for lines in lists:
                as_of = datetime(2021, 6, 1, tzinfo=UTC)
                executor.apply(PythonPackages(python="3.11", as_of=as_of, requirements=(*lines,)))
            with Sandbox(changed, executor.environment) as box:
                assert box.run(["ls", "-A", "/tmp"]).stdout == ""
        found = executor.environment.packages
        return {p.name: p.version for p in found if p.kind == "python" and p.name not in TOOLS}

    return install


def fetches(site, name):
    return sum(p.startswith(f"/files/{name}-") and p.endswith(".whl") for p in site.requests)


def test_only_what_the_cache_lacks_is_announced(site, install, caplog):
    # Through the relay, whose pages give no sizes.
    site.private = True
    publish(site, "large", size=12 * 10**6)
    publish(site, "small")
    with caplog.at_level(logging.INFO, "forkyard"):
        install(["large"])
        install(["large", "small"])
    said = [message for message in caplog.messages if message.endswith(")")]
    assert said == ["Downloading 12 MB in 1 Python package (large 12 MB)"]


def test_too_large_a_download_is_refused_before_it_is_made(site, install):
    publish(site, "large", listed_size=3 * 10**9)
    with pytest.raises(StepFailed, match=r"3\.0 GB in 1 Python.*FORKYARD_MAX_DOWNLOAD"):
        install(["large"], max_download=10**9)
    assert fetches(site, "large") == 0


def test_wheels_are_cached_beside_a_source_only_requirement(site, install):
    publish(site, "small")
    publish_source(site, [])
    assert install(["small", "unbuilt"]) == install(["unbuilt", "small"])
    assert fetches(site, "small") == 1


def test_a_large_wheel_that_only_a_build_reveals_is_limited_and_cached(site, install):
    publish(site, "large", size=32 * 10**6)
    publish_source(site, ["large"])
    with pytest.raises(StepFailed, match="32 MB in 1 Python package"):
        install(["unbuilt"], max_download=31 * 10**6)
    install(["unbuilt"])
    before = fetches(site, "large")
    assert install(["unbuilt==1"]) == {"unbuilt": "1", "large": "1"}
    assert fetches(site, "large") == before


def test_a_step_on_top_fetches_only_what_is_new_and_lists_the_changes(site, install):
    for version in "12":
        publish(site, "kept", version)
        publish(site, "lowered", version)
    publish(site, "plugin", needs=["kept", "lowered<2"])
    found = install(["kept==1", "lowered"], ["plugin"])
    assert found == {"kept": "1", "lowered": "1", "plugin": "1"}
    assert fetches(site, "kept") == 1


@pytest.fixture
def cpu_index(site):
    """An index of undated CPU builds, beside one whose torch needs CUDA."""
    publish(site, "cuda")
    publish(site, "app", needs=["torch"])
    with serve() as cpu:
        cpu.private = False
        for version, year in (("1", 2020), ("2", 2022)):
            publish(site, "torch", version, year, needs=["cuda"])
            publish(cpu, "torch", f"{version}+cpu", None)
        yield cpu


@pytest.mark.parametrize("wanted", ["torch", "app"])
def test_cpu_builds_are_used_and_held_to_the_date(wanted, site, cpu_index, install):
    cpu_index.private = True
    found = install([wanted], torch_index=f"{cpu_index.login_url}/simple")
    assert found == {wanted: "1"} | {"torch": "1+cpu"}
    assert fetches(site, "cuda") == 0
    assert all("torch" in path for path in cpu_index.requests)


@pytest.mark.parametrize("broken", ["/simple/torch/", "/files/torch-1+cpu-py3-none-any.whl"])
def test_a_failing_cpu_index_is_passed_over(broken, cpu_index, install):
    cpu_index.pages[broken] = "application/json", wheel("other")
    found = install(["torch"], torch_index=f"{cpu_index.url}/simple")
    assert found == {"torch": "1", "cuda": "1"}


def test_the_users_own_cpu_builds_win_unless_there_is_a_gpu_or_a_pin(site, install, tmp_path):
    for version in ("1", "1+cpu", "1+cu121"):
        publish(site, "torch", version)
    assert install(["torch==1"]) == {"torch": "1+cpu"}
    assert install(["torch==1+cu121"]) == {"torch": "1+cu121"}
    (tmp_path / "nvidia0").touch()
    assert install(["torch==1"]) == {"torch": "1+cu121"}


def test_pytorchs_own_index_is_only_for_those_who_have_chosen_none(store, monkeypatch):
    settings = replace(store.settings, torch_index="auto", index_url="http://127.0.0.1/simple")
    assert torch_relay.further_indexes(settings) == []
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    (address,) = torch_relay.further_indexes(replace(settings, index_url=""))
    assert address.endswith("/cpu")
