"""What a model made of each task."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from forkyard.tasks import entries
from forkyard.tasks.entries import Entry
from forkyard.tasks.task import Problem

Form = Literal["patch", "script", "completion", "gold"]
_FORMS: tuple[Form, ...] = ("patch", "script", "completion")


class Prediction(NamedTuple):
    """A diff, a bash script or a completion; or the task's own reference."""

    id: str
    form: Form = "patch"
    text: str = ""
    model: str = ""
    place: str = ""

    @property
    def is_empty(self) -> bool:
        return self.form != "gold" and not self.text.strip()


def read(path: Path) -> Iterator[Prediction | Problem]:
    """Raises InputError for a file that can't be read at all."""
    return (each if isinstance(each, Problem) else _of(each) for each in entries.read(path))


def _of(entry: Entry) -> Prediction | Problem:
    if not entry.id:
        return entry.problem("It has no instance_id.")
    given = {f: entry.fields[f"model_{f}"] for f in _FORMS if f"model_{f}" in entry.fields}
    if not given:
        return entry.problem("It has no model_patch.")
    form = next((form for form, text in given.items() if text), next(iter(given)))
    if not isinstance(text := given[form] or "", str):
        return entry.problem(f"Its model_{form} is not text.")
    model = str(entry.fields.get("model_name_or_path") or "")
    return Prediction(entry.id, form, text, model.encode(errors="replace").decode(), entry.place)
