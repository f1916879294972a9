"""Links into a throwaway mount, swapped for its files."""

import os

import pytest

from forkyard.sandbox.inputs import Throwaway
from forkyard.sandbox.sandbox import Options, Sandbox


@pytest.fixture
def sealed(store, base):
    """Runs a script beside a cache, and gives the layer that it leaves, and the cache."""
    with store.workspace() as workspace:
        cache = workspace.new_path()
        for name in ("fixed/a", "fixed/b", "log"):
            (cache / name).parent.mkdir(parents=True, exist_ok=True)
            (cache / name).write_text(f"{name} {workspace.path.name}")
        mount = Throwaway(cache, "/mnt")

        def seal(script):
            with Sandbox(store, base, Options(mounts=[mount])) as box:
                assert box.run(f"cd /srv && {script}").exit_code == 0
                box.borrow(mount, "fixed")
                return store.layers / box.seal(workspace, mtime=0) / "srv", cache

        yield seal


def test_only_unchanging_files_are_shared(sealed):
    layer, cache = sealed("ln -s /mnt/fixed/a /mnt/log .")
    assert not (layer / "a").is_symlink() and os.path.samefile(layer / "a", cache / "fixed/a")
    assert (layer / "log").read_text() == (cache / "log").read_text()
    assert not os.path.samefile(layer / "log", cache / "log")


def test_the_layer_has_what_the_sandbox_saw_and_the_cache_stays(sealed):
    layer, cache = sealed("ln -s /mnt/fixed/{a,new} . && echo changed | tee a new")
    assert (layer / "a").read_text() == (layer / "new").read_text() == "changed\n"
    assert (cache / "fixed/a").read_text().startswith("fixed/a")


def test_no_link_leads_out_of_the_cache(sealed):
    script = """ln -s /etc /mnt/fixed/folder; ln -s /etc/passwd /mnt/fixed/file; rm /mnt/fixed/b
        ln -s /mnt/fixed/folder/group /mnt/fixed/{file,b} /mnt/../../../index.sqlite ."""
    layer, _ = sealed(script)
    assert [path.is_symlink() for path in layer.iterdir()] == [True] * 4
