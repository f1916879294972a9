"""The columns of a list, by the titles that people give them."""

import re

_TITLES = {
    "source": "source repo repository repo_name full_name url repo_url repository_url git_url "
    "clone_url github github_url path folder sources repos repositories urls",
    "owner": "owner org",
    "rev": "rev revision commit base_commit sha commit_sha commit_hash commit_id ref tag branch",
    "name": "name instance_id",
    "python": "python python_version",
    "as_of": "as_of",
    "apt": "apt apt_packages",
    "test_command": "test_command test_cmd",
}


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.lower())


_KNOWN = [(_plain(title), field) for field, titles in _TITLES.items() for title in titles.split()]
_FIELDS = dict(_KNOWN)
_RANKS = {title: rank for rank, (title, _) in enumerate(_KNOWN)}


def field_of(title: str) -> str | None:
    """What a column holds, or None if that means nothing to a build."""
    return None if "/" in title or title.startswith(".") else _FIELDS.get(_plain(title))


def titles_of(field: str, titles: list[str]) -> list[str]:
    """Those of the titles that stand for a field, the most telling first."""
    return sorted((t for t in titles if field_of(t) == field), key=lambda t: _RANKS[_plain(t)])
