"""An environment: a stack of layers, and what is needed to run it."""

import msgspec

from forkyard.recipes.recipe import Package, Recipe, Suite
from forkyard.results.outcomes import Counts, Diagnosis, Verdict


class Verification(msgspec.Struct, frozen=True):
    """What the build that made an environment found."""

    verdict: Verdict
    cause: str
    tests: Counts
    seconds: float = 0.0
    """How long the tests took."""
    installed: bool = True
    """Whether every step succeeded."""
    diagnosis: tuple[Diagnosis, ...] = ()
    left_out: tuple[str, ...] = ()


class Service(msgspec.Struct, frozen=True, omit_defaults=True):
    """A program that every sandbox of an environment starts, and waits for."""

    name: str
    command: str
    """For bash."""
    ready: int | str | None = None
    """A port that accepts connections once it is ready, or a bash command that then succeeds."""
    timeout: float = 60.0
    directory: str = "/"
    variables: dict[str, str] = {}
    user: str | None = None


class Environment(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable. The base, a build and a snapshot are all environments."""

    layers: tuple[str, ...]
    """Layer ids, lowest first."""
    directory: str = "/"
    variables: dict[str, str] = {}
    services: tuple[Service, ...] = ()
    recipe: Recipe | None = None
    base: str | None = None
    """The digest of the base that the recipe was built on."""
    packages: tuple[Package, ...] = ()
    verification: Verification | None = None
    snapshot_of: str | None = None
    """For a snapshot, the digest of the environment that its sandbox ran."""

    @property
    def suite(self) -> Suite | None:
        """How its tests run, if it has any."""
        return self.recipe.suite if self.recipe else None

    @property
    def digest(self) -> str:
        """Its identity: a hash of all that decides how it behaves."""
        import hashlib  # Loading OpenSSL would slow every start.

        facts = (self.layers, self.directory, self.variables, self.services, self.suite)
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()
