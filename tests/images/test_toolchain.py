import pytest
from msgspec.structs import replace

from forkyard.images import toolchain
from forkyard.images.failure import StepFailed
from forkyard.recipes.recipe import Toolchain
from forkyard.store.store import Store


def test_only_what_the_cache_lacks_counts_against_the_limit(store):
    limited = Store(replace(store.settings, max_download=1))
    with store.workspace() as workspace:
        with pytest.raises(StepFailed, match=r"conda packages \(.*rust"):
            toolchain.install(limited, workspace, Toolchain("/opt/a", ("rust 1.60.*",)))
        for each in (store, limited):
            toolchain.install(each, workspace, Toolchain("/opt/a", ("tzdata ==2024a",)))
