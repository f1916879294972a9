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


class Health(msgspec.Struct, frozen=True, omit_defaults=True):
    """An image's health check. Times are seconds, and 0 stands for Docker's default."""

    test: tuple[str, ...] = ()
    """"NONE"; "CMD" and a program's arguments; or "CMD-SHELL" and a script."""
    interval: float = 0.0
    timeout: float = 0.0
    start_period: float = 0.0
    retries: int = 0


class Image(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an image or a Dockerfile says, beside files, variables and a directory."""

    user: str = ""
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    shell: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    ports: tuple[str, ...] = ()
    volumes: tuple[str, ...] = ()
    stop_signal: str = ""
    health: Health | None = None
    triggers: tuple[str, ...] = ()
    """Instructions for a Dockerfile that starts from it."""
    platform: str = ""
    """Unless it is this machine's."""
    history: tuple[str, ...] = ()
    """The instructions that made it."""


class Product(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a step added."""

    layer: str = ""
    packages: tuple[Package, ...] = ()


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
    products: tuple[Product, ...] = ()
    """The base's, and then each step's."""
    image: Image | None = None
    verification: Verification | None = None
    snapshot_of: str | None = None
    """For a snapshot, the digest of the environment that its sandbox ran."""

    @property
    def packages(self) -> tuple[Package, ...]:
        """What its steps left installed."""
        latest: dict[tuple[str, str], list[Package]] = {}
        for product in self.products:
            latest |= {(each.kind, each.name): [] for each in product.packages}
            for each in product.packages:
                latest[each.kind, each.name].append(each)
        return tuple(sorted({each for versions in latest.values() for each in versions}))

    @property
    def suite(self) -> Suite | None:
        """How its tests run, if it has any."""
        return self.recipe.suite if self.recipe else None

    @property
    def digest(self) -> str:
        """Its identity: a hash of all that decides how it behaves."""
        import hashlib  # Loading OpenSSL would slow every start.

        image = self.image and msgspec.structs.replace(self.image, history=())
        facts = (self.layers, self.directory, self.variables, self.services, self.suite, image)
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()
