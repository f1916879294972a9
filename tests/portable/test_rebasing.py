import json

import pytest
from commandline import cli, refusal
from dockerfiles import environment, said
from msgspec.structs import replace
from projects import build

import forkyard
from forkyard.images.base import base_of


def update_base(store, script):
    """As if the mirror had given other files."""
    old = environment("base")
    with forkyard.Sandbox() as box, store.workspace() as workspace:
        box.run(script)
        layer = workspace.flatten(box._box.snapshot(workspace).layers)
        store.index.tag("base", base_of(layer, old.packages))


@pytest.mark.slow
def test_it_moves_only_if_nothing_is_lost(own_store, tmp_path, request):
    original = environment("base")
    request.addfinalizer(lambda: own_store.index.tag("base", original))
    own_store.index.tag("keeps-its-layer", original)
    name = build(tmp_path / "project", {"f": "kept"}, test_command="test ! -e /breaks").name
    (tmp_path / "project/f").unlink()
    update_base(own_store, "touch /harmless")
    assert json.loads(cli("rebase", name, "--json").stdout)["rebased"]
    assert said(name, "ls /harmless; cat f") == ["/harmless", "kept"]
    rebased = environment(name)
    assert rebased.base == environment("base").digest
    update_base(own_store, "touch /breaks")
    done = cli("rebase", name)
    assert done.returncode == 1 and "no longer pass: test ! -e /breaks" in done.stdout
    assert environment(name) == rebased


@pytest.mark.slow
def test_the_base_is_updated_from_the_mirror(own_store, request):
    original = environment("base")
    request.addfinalizer(lambda: own_store.index.tag("base", original))
    (product,) = original.products
    own_store.index.tag(
        "base", replace(original, products=(replace(product, packages=product.packages[1:]),))
    )
    assert cli("rebase", "base").returncode == 0
    assert {each.name for each in environment("base").packages} >= {product.packages[0].name}


def test_diff_and_what_has_no_recipe(built, name):
    with forkyard.Sandbox(built.name, services=False) as box:
        box.run("pip uninstall -y docopt; dpkg -r ed; echo >>demo.py; touch /mark; export NOTE=2")
        box.snapshot(name)
    done = cli("diff", built.name, name, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 1
    assert [(each["name"], each["new"]) for each in found["packages"]] == [
        ("ed", None),
        ("docopt", None),
    ]
    assert [(each["name"], each["new"]) for each in found["settings"]] == [("NOTE", "2")]
    files = {each["path"]: each["kind"] for each in found["files"]}
    assert (files["/testbed/demo.py"], files["/usr/bin/ed"]) == ("modified", "deleted")
    assert "/mark" not in files
    assert "+ /testbed\n" in cli("diff", "base", name).stdout
    assert "snapshot" in refusal(cli("rebase", name))
