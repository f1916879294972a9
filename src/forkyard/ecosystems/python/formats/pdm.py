"""PDM's tables."""

from forkyard.ecosystems.documents import Table, strings, table
from forkyard.ecosystems.python import lines
from forkyard.ecosystems.python.declarations import Declarations, Job, Needs
from forkyard.ecosystems.python.formats import requirements, shell
from forkyard.ecosystems.tree import File


def read(declared: Declarations, file: File, document: Table) -> None:
    pdm = table(document, "tool", "pdm")
    if pdm.get("distribution") is False or pdm.get("package-type") == "application":
        declared.manifest = None
    for name, entries in table(pdm, "dev-dependencies").items():
        needs = requirements.read_lines(strings(entries), declared.tree, file.path)
        declared.groups.append((lines.normalise(name), needs))
    if script := table(pdm, "scripts").get("test"):
        job = Job("test", Needs(file.path))
        command = table(script).get("cmd") or table(script).get("shell") or script
        shell.read_script(job, " ".join(strings(command)), declared.tree)
        declared.jobs.append(job)
