"""The whole examination: what works here, and how to mend what doesn't."""

from collections.abc import Collection, Iterator

import msgspec

from forkyard.doctor.diagnosis import Check, obstacles
from forkyard.doctor.facts import Facts, read_facts
from forkyard.errors import ForkyardError
from forkyard.host.settings import Settings, home, load
from forkyard.images import base_origin

__all__ = ["Check", "examine"]

_ROOM_FOR_THE_BASE = 500 * 10**6
_ROOM_FOR_BUILDS = 5 * 10**9
_ID_MODES = {
    "root": "root: the host's own ids exist inside, and files keep their owners.",
    "subordinate": "subordinate: your range of ids exists inside, and files keep their owners.",
    "single": "single: only root exists inside, so chown is faked and owners are not kept.",
}
_WITHOUT_CGROUP = {
    "memory": "memory is limited only on request, by polling",
    "pids": "root's processes can't be limited",
    "cpu": "CPU is limited in whole cores",
    "freezer": "a fork doesn't pause its parent",
}


def examine() -> list[Check]:
    """Try a sandbox and look over the machine. Uses no network, and works on any system."""
    try:
        settings = load()
    except ForkyardError as error:
        return [Check("settings", "failed", error.cause, error.remedy)]
    facts = read_facts(home(settings))
    if facts.system != "Linux":
        return list(obstacles(facts))
    trial = _try(settings)
    return [*judge(facts, works=trial[0].status == "ok"), *trial, _base(settings)]


def judge(facts: Facts, *, works: bool) -> Iterator[Check]:
    """What the facts mean, given whether a sandbox has just worked."""
    found = list(obstacles(facts))
    if works:
        # The trial outranks any suspicion, but it exercises little of a file system.
        doubts = [check for check in found if check.name == "store"]
        found = [msgspec.structs.replace(check, status="warning") for check in doubts]
    for name, detail in (
        ("system", f"Linux {facts.kernel} on {facts.machine}."),
        ("store", f"{facts.home}, on {facts.file_system or 'an unknown file system'}."),
    ):
        if all(check.name != name for check in found):
            yield Check(name, "ok", detail)
    yield from found
    yield _disk(facts)
    yield _program(facts, "git", "git URLs and folders that are git repositories")
    yield _program(facts, "git-lfs", "repositories that use Git LFS")


def _try(settings: Settings) -> list[Check]:
    # These import modules that only Linux has.
    from forkyard.doctor.trial import try_sandbox
    from forkyard.store.store import Store

    try:
        store = Store(settings)
        features = try_sandbox(store)
    except (ForkyardError, OSError) as error:
        cause = error.cause if isinstance(error, ForkyardError) else f"{error.strerror or error}."
        remedy = "Mend what failed above; if nothing did, look in `dmesg` for a denial."
        return [Check("sandbox", "failed", cause, remedy)]
    return [
        Check("sandbox", "ok", "One started, ran a command and wrote a file."),
        Check("ids", "ok", _ID_MODES[store.ids]),
        _cgroups(features),
    ]


def _cgroups(features: Collection[str]) -> Check:
    if lacking := [text for feature, text in _WITHOUT_CGROUP.items() if feature not in features]:
        remedy = "Log in through systemd, or name a delegated cgroup in FORKYARD_CGROUP."
        return Check("cgroups", "warning", f"Some are missing, so {'; '.join(lacking)}.", remedy)
    return Check("cgroups", "ok", "They limit memory, processes and CPU, and pause for a fork.")


def _disk(facts: Facts) -> Check:
    detail = f"{facts.free_bytes / 1e9:.1f} GB free."
    if facts.free_bytes >= _ROOM_FOR_BUILDS:
        return Check("disk", "ok", detail)
    remedy = "Run `forkyard gc`, free some space, or set FORKYARD_HOME to a larger disk."
    if facts.free_bytes >= _ROOM_FOR_THE_BASE:
        return Check("disk", "warning", detail, remedy)
    return Check("disk", "failed", detail, remedy)


def _program(facts: Facts, name: str, needed_for: str) -> Check:
    if name in facts.programs:
        return Check(name, "ok", "Installed.")
    detail = f"Not installed. It is needed for {needed_for}."
    return Check(name, "warning", detail, f"Install your distribution's {name} package.")


def _base(settings: Settings) -> Check:
    try:
        origin = base_origin.choose(settings)
    except ForkyardError as error:
        return Check("base", "failed", error.cause, error.remedy)
    if isinstance(origin, base_origin.FromMirror):
        url, verifier = origin.mirror.archives[0].url, origin.verifier.program.name
        return Check("base", "ok", f"From the Debian mirror {url}, checked with {verifier}.")
    if origin.obstacle:
        remedy = "To use the mirror, install debian-archive-keyring and gpgv."
        return Check("base", "warning", f"{origin.obstacle} It comes from {origin.name}.", remedy)
    return Check("base", "ok", f"From the image {origin.name}.")
