"""Rules for Rust's usual failures."""

import re
import shlex
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from forkyard.ecosystems.rules import Changes, Failure
from forkyard.ecosystems.rust.toolchain import RUST
from forkyard.ecosystems.system.hints import CI_FILES
from forkyard.recipes import edits
from forkyard.recipes.recipe import Install, Recipe, Run

_TOO_OLD = {
    r"requires rustc (?P<version>1\.\d+)": "",
    r"feature `edition2024` is required|the `2024` edition": "1.85",
    r"feature `edition2021` is required|the `2021` edition|feature `resolver` is required": "1.56",
    r"lock file version `?4": "1.78",
    r"namespaced features with the `dep:` prefix|optional dependency features with `\?`": "1.60",
    r"error\[E0658\]: .*|failed to parse (lock file|manifest) at": "",
}
_TOO_NEW = {
    r"error\[E0282\]: type annotations needed for `Box<_>`": "1.79",
    r"error\[E0512\]: cannot transmute between types of different sizes": "1.63",
    r"attempted to (leave|zero-initialize) type": "1.47",
    r"error\[(E0557|E0635|E0713)\]: .*": "",
}
_DENIED = re.compile(
    r"`(#\[(deny|forbid)\([\w:]+\)\]|-D [\w-]+)`.*(implied by|on by default).*|#!\[deny\(.*"
)
_NIGHTLY = re.compile(r"error\[E0554\]: .*|only accepted on the nightly compiler")
_DATE = re.compile(r" -Zunstable-options --publish-time (\S+)")
_UNRESOLVED = re.compile(r"error: (failed to select a version|no matching package).*")
_LATER = timedelta(days=365)
_MISSING_ITEM = re.compile(r"error\[E0(405|412|425|432|433|599|603)\]: .*")
_CI_FEATURES = re.compile(
    r"\bcargo (?:\+\S+ )?test\b.*?(--all-features|--features[ =]([\w,/-]+|\"[\w, /-]+\"))"
)


def toolchain_too_old(failure: Failure) -> Changes:
    """The code, a dependency or the lock file needs a later Rust."""
    return RUST.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """A dependency relies on what the compiler has since stopped allowing."""
    return RUST.too_new(failure, _TOO_NEW)


def warnings_as_errors(failure: Failure) -> Changes:
    """The crate denies lints that this compiler has, and its authors' had not."""
    if found := _DENIED.search(failure.text):
        yield (
            found[0],
            edits.with_words(failure.recipe, "--cap-lints=warn", "RUSTFLAGS", "RUSTDOCFLAGS"),
        )


def nightly_features(failure: Failure) -> Changes:
    """The crate uses unstable features, which a stable compiler can be told to allow."""
    if found := _NIGHTLY.search(failure.text):
        yield found[0], edits.with_words(failure.recipe, "1", "RUSTC_BOOTSTRAP")


def later_crates(failure: Failure) -> Changes:
    """What the project's day had was since yanked: resolve later, with that day's Rust."""
    step = failure.step
    if not (isinstance(step, Install) and (dated := _DATE.search(step.command))):
        return
    if (found := _UNRESOLVED.search(failure.text)) and (rust := RUST.series_in(failure.recipe)):
        day = datetime.fromisoformat(dated[1])
        for later in (day + _LATER / 4, day + _LATER, day + 3 * _LATER):
            later = min(later, datetime.now(UTC))
            recipe = edits.rewording(failure.recipe, step, dated[1], f"{later:%FT%TZ}")
            series = max(rust, RUST.current(later.date()), key=lambda s: int(s[2:]))
            yield f"{found[0]}\nas of {later:%F}", RUST.moved(recipe, series)


def features_of_ci(failure: Failure) -> Changes:
    """The tests don't compile with the default features, and the project's CI gives others."""
    if isinstance(failure.step, Run) and (found := _MISSING_ITEM.search(failure.text)):
        scripts = "\n".join(file.text_or_nothing() for file in failure.tree.files(*CI_FILES))
        options = [shlex.join(shlex.split(match[1])) for match in _CI_FEATURES.finditer(scripts)]
        for option in dict.fromkeys([*options[:2], "--all-features"]):
            if "-features" not in failure.step.command:
                yield found[0], _with_option(failure.recipe, failure.step, option)


def _with_option(recipe: Recipe, step: Run, option: str) -> Recipe:
    old, new = "cargo test", f"cargo test {option}"
    recipe = edits.rewording(recipe, step, old, new)
    return edits.with_suites(
        recipe, lambda part: replace(part, command=part.command.replace(old, new))
    )


RULES = (
    warnings_as_errors,
    nightly_features,
    toolchain_too_old,
    toolchain_too_new,
    later_crates,
    features_of_ci,
)
