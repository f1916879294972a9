"""setup.py, read without running it."""

from forkyard.ecosystems.documents import Table, rows, string, table
from forkyard.ecosystems.python import lines, syntax
from forkyard.ecosystems.python.declarations import Declarations, Fact, Needs
from forkyard.ecosystems.python.formats.classifiers import read_classifiers
from forkyard.ecosystems.python.formats.folding import Evaluator
from forkyard.ecosystems.tree import File


def read(declared: Declarations) -> None:
    file = declared.tree.file("setup.py")
    if file is None or not declared.uses_setuptools:
        return
    text = file.text()
    try:
        module = syntax.parse(text)
    except SyntaxError as error:
        _read_unparsed(declared, file, error)
        return
    # Applications sometimes give this name to a script that sets up something else.
    if not any(word in text for word in ("setuptools", "distutils", "setup(")):
        return
    declared.manifest = declared.manifest or file.path
    evaluator = Evaluator(declared.tree)
    evaluator.run(module.body)
    declared.build_inputs += [file, *evaluator.opened]
    for call in evaluator.calls:
        if call.function.rpartition(".")[2] == "setup":
            _read_arguments(declared, file, call.keywords)


def _read_unparsed(declared: Declarations, file: File, error: SyntaxError) -> None:
    if syntax.is_python_2(error):
        declared.required_python.append(Fact("<3", file.path))
    elif not syntax.may_be_newer(error):
        raise file.malformed(error.msg, error.lineno)
    declared.manifest = declared.manifest or file.path
    declared.build_inputs.append(file)


def _read_arguments(declared: Declarations, file: File, arguments: Table) -> None:
    def needs(value: object) -> Needs:
        return Needs(file.path, lines.clean(rows(value)))

    if name := string(arguments.get("name")):
        declared.name = declared.name or lines.normalise(name)
    if specifier := string(arguments.get("python_requires")):
        declared.required_python.append(Fact(specifier, file.path))
    declared.dependencies.append(needs(arguments.get("install_requires")))
    declared.groups.append(("test", needs(arguments.get("tests_require"))))
    declared.build_requirements += needs(arguments.get("setup_requires")).requirements
    for extra, value in table(arguments, "extras_require").items():
        if ":" not in extra:
            declared.extras[lines.normalise(extra)] = needs(value)
    read_classifiers(declared, rows(arguments.get("classifiers")), file.path)
