"""Rust, as the builder sees it."""

import re
from datetime import date, timedelta

from msgspec.structs import replace

from forkyard.ecosystems import documents, guests
from forkyard.ecosystems.census import Census
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.rust import repairs
from forkyard.ecosystems.rust.reporting import Libtest
from forkyard.ecosystems.rust.toolchain import FETCHER, RUST
from forkyard.ecosystems.toolchains import Choice
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import CACHES, Install, Reason
from forkyard.results.events import Injection, Plan

_EDITIONS = {"2021": "1.56", "2024": "1.85"}
_NIGHTLY_LEAD = timedelta(weeks=6)
_MOST_FILES_READ = 300
_HOME = f"{CACHES}/cargo"
_VARIABLES = {
    "CARGO_HOME": _HOME,
    # Debug information and incremental state would be most of target/, and of the build's time.
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "false",
    "CARGO_PROFILE_TEST_DEBUG": "false",
}

_CARGO = f"RUSTC={FETCHER.prefix}/bin/rustc {FETCHER.prefix}/bin/cargo"
_RESOLVE = f"RUSTC_BOOTSTRAP=1 {_CARGO} generate-lockfile"
# Any Cargo can read a folder of crates. One that can't read the new lock file makes its own, from
# the only versions that are there. Before 1.39, its settings have no suffix.
_VENDOR = f"""\
mkdir -p {_HOME}/vendor
{_CARGO} vendor --respect-source-config --versioned-dirs --no-delete {_HOME}/vendor >/tmp/sources
[ -s {_HOME}/config.toml ] || cp /tmp/sources {_HOME}/config.toml
cargo --version | grep -qv ' 1[.]3[6-8][.]' || ln -sf config.toml {_HOME}/config"""
_LISTING = rf"""cd {_HOME}/vendor && grep -oE '"package":[^,}}]*' */.cargo-checksum.json /dev/null |
sed -E 's/-([0-9]+[.][0-9]+[.][^/]*).*:/ \1 /; s/ null$//; s/"(.*)"/sha256:\1/'"""


class Rust(Language):
    names = ("rust",)
    programs = ("cargo", "rustc")
    artifacts = ("target/",)
    manifests = ("Cargo.toml",)
    sources = tests = r"\.rs$"
    rules = repairs.RULES

    def embeds(self, folder: Tree) -> tuple[str, ...]:
        return ("c",) if folder.files("build.rs", "*/build.rs") else ()

    def has_tests(self, census: Census, folder: Tree) -> bool:
        files = map(folder.file, census.matching(self.sources, folder.path)[:_MOST_FILES_READ])
        return any(
            file and re.search(r"#\[[\w:]*test\b|// ```", file.text_or_nothing()) for file in files
        )

    def draft(self, project: Project) -> Draft:
        file = project.tree.files(*self.manifests)[0]
        manifest = documents.toml(file)
        if not manifest.keys() & {"package", "project", "workspace"}:
            raise file.malformed("it has neither [package] nor [workspace]")
        name = documents.string(documents.table(manifest, "package").get("name"))
        draft = Draft([FETCHER], name=name or None)
        choice, is_nightly = _channel(project)
        RUST.add(draft, choice, _VARIABLES | ({"RUSTC_BOOTSTRAP": "1"} if is_nightly else {}))
        draft.dependencies.append(_fetching(project, draft))
        command = "cargo test --all" if "workspace" in manifest else "cargo test"
        draft.compilation.append(project.compiling("Compiling the crates", f"{command} --no-run"))
        draft.test(project.suite(command, optional=True), file.path)
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(guests.files("rust"), dialects={"rust": Libtest()})


def _channel(project: Project) -> tuple[Choice, bool]:
    """The version, and whether the project wants a nightly's features of it."""
    for file in project.tree.files("rust-toolchain", "rust-toolchain.toml"):
        text = re.sub(r"#.*", "", file.text_or_nothing())
        channel = next(iter(re.findall(r"channel\s*=\s*(\S+)", text)), text)
        if series := RUST.series(channel):
            return Choice(series, file.path), False
        if "nightly" in channel:
            named = re.search(r"20\d\d-(0[1-9]|1[0-2])", channel)
            day = date.fromisoformat(f"{named[0]}-15") if named else project.date.date()
            return Choice(RUST.current(day + _NIGHTLY_LEAD), file.path), True
    text = project.text("Cargo.toml", "*/Cargo.toml", "crates/*/Cargo.toml")
    least = re.findall(r"""(?m)^\s*rust-version\s*=\s*["'](1\.\d{1,3})""", text)
    least += [
        _EDITIONS.get(e, "1.0") for e in re.findall(r"""(?m)^\s*edition\s*=\s*["'](\d+)""", text)
    ]
    minor = max((int(version[2:]) for version in least), default=0)
    return RUST.choose(
        project, Choice(f">=1.{minor}", project.tree.join("Cargo.toml")), ci=False
    ), False


def _fetching(project: Project, draft: Draft) -> Install:
    lines = ["export CARGO_HOME=/tmp/cargo", _VENDOR]
    if lock := project.tree.file("Cargo.lock"):
        draft.reasons.append(Reason("dependencies", "as locked", lock.path))
    else:
        dated = f"{_RESOLVE} -Zunstable-options --publish-time {project.as_of:%FT%TZ}"
        lines.insert(1, f"[ -e Cargo.lock ] || {dated}")
        draft.reasons.append(Reason("dependencies", f"as of {project.as_of:%F}", "no Cargo.lock"))
    step = project.installing("Fetching crates", "\n".join(lines), "cargo", _LISTING)
    # A lock file of the project's own may have been brought up to date, which Cargo must see.
    return replace(step, locks=("Cargo.lock",), leaves_locks=bool(lock))
