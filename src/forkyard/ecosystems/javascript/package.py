"""A package.json, and the workspaces that it names."""

from contextlib import suppress
from dataclasses import dataclass

from forkyard.ecosystems import documents
from forkyard.ecosystems.documents import Table, string, strings, table
from forkyard.ecosystems.tree import Tree
from forkyard.errors import InputError

_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


@dataclass(frozen=True)
class Package:
    folder: Tree
    data: Table

    @classmethod
    def read(cls, folder: Tree) -> "Package":
        """An empty one if the folder has no package.json. Raises InputError for a malformed one."""
        file = folder.file("package.json")
        return cls(folder, documents.json_object(file) if file else {})

    @property
    def path(self) -> str:
        return self.folder.join("package.json")

    @property
    def scripts(self) -> dict[str, str]:
        return {name: string(script) for name, script in table(self.data, "scripts").items()}

    @property
    def dependencies(self) -> dict[str, str]:
        """Of every kind."""
        return {
            name: string(spec) for key in _LISTS for name, spec in table(self.data, key).items()
        }

    @property
    def build_script(self) -> str | None:
        return next((name for name in ("build", "compile") if name in self.scripts), None)

    def workspaces(self) -> list["Package"]:
        listed = self.data.get("workspaces")
        patterns = strings(table(listed).get("packages") or listed)
        with suppress(InputError):
            for file in self.folder.files("pnpm-workspace.yaml"):
                patterns += strings(documents.yaml(file).get("packages"))
        wanted = [p.replace("**", glob) for p in patterns if p[:1] != "!" for glob in ("*", "*/*")]
        unwanted = self.folder.folders(*(pattern[1:] for pattern in patterns if pattern[:1] == "!"))
        found = []
        for folder in self.folder.folders(*wanted):
            if folder.file("package.json") and folder not in (*unwanted, self.folder):
                with suppress(InputError):
                    found.append(Package.read(folder))
        return found
