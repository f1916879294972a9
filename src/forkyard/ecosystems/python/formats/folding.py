"""Constant folding for setup.py and noxfile.py: what plain data would their calls be given?

Nothing of the file is run. Only strings, lists and dictionaries are computed, and whatever else
the file does is UNKNOWN.
"""

import ast
from collections import ChainMap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from forkyard.ecosystems.python.formats import values
from forkyard.ecosystems.python.formats.values import UNKNOWN, Location, Opened
from forkyard.ecosystems.tree import File, Tree

_STEPS = 100_000
_DEPTH = 4


@dataclass(frozen=True)
class Call:
    """A call to something that the file doesn't define."""

    function: str
    arguments: list[Any]
    keywords: dict[str, Any]


class _Return(Exception):
    pass


class _Continue(Exception):
    pass


class _OutOfSteps(Exception):
    pass


class Evaluator:
    """Follows statements, and collects their outward calls and the files that they open."""

    def __init__(self, tree: Tree) -> None:
        self.calls: list[Call] = []
        self.opened: list[File] = []
        self._tree = tree
        self._names: ChainMap[str, Any] = ChainMap({"__name__": "__main__", "__file__": "./x.py"})
        self._steps = _STEPS
        self._certain = True

    def run(self, statements: list[ast.stmt]) -> None:
        with suppress(_Return, _Continue, _OutOfSteps, RecursionError):
            self._block(statements)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            with suppress(*values.MISMATCHES):
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, operator, value):
                self._assign(target, self._value(ast.BinOp(target, operator, value)))
            case ast.Expr(value):
                self._value(value)
            case ast.FunctionDef(name):
                self._names[name] = node
            case ast.If(test, body, otherwise):
                self._branch(self._value(test), body, otherwise)
            case ast.For(target, source, body):
                for item in values.elements(self._value(source)):
                    self._assign(target, item)
                    with suppress(_Continue):
                        self._block(body)
            case ast.With(contexts, body):
                for context in contexts:
                    self._assign(context.optional_vars, self._value(context.context_expr))
                self._block(body)
            case ast.Try(body, _, otherwise, final):
                self._block(body + otherwise + final)
            case ast.Return(ast.expr() as value) if self._certain:
                raise _Return(self._value(value))
            case ast.Continue() if self._certain:
                raise _Continue

    def _branch(self, test: object, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        """Where the test is unknown, either branch may define names, but not change them."""
        if test is not UNKNOWN:
            self._block(body if test else otherwise)
            return
        certain, self._certain = self._certain, False
        try:
            self._block(otherwise + body)
        finally:
            self._certain = certain

    def _assign(self, target: ast.expr | None, value: Any) -> None:
        self._spend()
        match target:
            case ast.Name(name) if self._certain or name not in self._names:
                self._names[name] = value
            case ast.Subscript(container, key):
                mapping, index = self._value(container), self._value(key)
                if isinstance(mapping, dict) and (self._certain or index not in mapping):
                    mapping[index] = value
            case ast.Tuple(targets):
                for part, item in zip(targets, values.elements(value), strict=False):
                    self._assign(part, item)

    def _spend(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise _OutOfSteps

    def _value(self, node: ast.expr) -> Any:
        self._spend()
        try:
            return values.bounded(self._expression(node))
        except values.MISMATCHES:
            return UNKNOWN

    def _expression(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._names.get(name, UNKNOWN)
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return self._sequence(parts)
            case ast.Dict(keys, parts):
                return self._mapping(
                    (k and self._value(k), p) for k, p in zip(keys, parts, strict=True)
                )
            case ast.JoinedStr(parts):
                return "".join(self._value(part) for part in parts)
            case ast.FormattedValue(part):
                return self._value(part)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return values.operate(operator, self._value(left), self._value(right))
            case ast.BoolOp(operator, parts):
                return values.choose(operator, [self._value(part) for part in parts])
            case ast.UnaryOp(ast.Not(), operand):
                return UNKNOWN if (known := self._value(operand)) is UNKNOWN else not known
            case ast.IfExp(test, body, otherwise):
                known = self._value(test)
                return self._value(body if known and known is not UNKNOWN else otherwise)
            case ast.Subscript(container, key):
                return self._value(container)[self._value(key)]
            case ast.Attribute(owner, "parent"):
                return self._value(owner).parent
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return self._comprehension(item, loop)
            case ast.Call():
                return self._call(node)
        return UNKNOWN

    def _sequence(self, parts: list[ast.expr]) -> list[Any]:
        result = []
        for part in parts:
            if isinstance(part, ast.Starred):
                result += values.elements(self._value(part.value))
            else:
                result.append(self._value(part))
        return result

    def _mapping(self, pairs: Iterable[tuple[Any, ast.expr]]) -> dict[Any, Any]:
        result = {}
        for key, part in pairs:
            value = self._value(part)
            if key is not None:
                result[key] = value
            elif isinstance(value, dict):
                result.update(value)
        return result

    def _comprehension(self, item: ast.expr, loop: ast.comprehension) -> list[Any]:
        result = []
        for element in values.elements(self._value(loop.iter)):
            self._assign(loop.target, element)
            if all(self._value(test) for test in loop.ifs):
                result.append(self._value(item))
        return result

    def _call(self, node: ast.Call) -> Any:
        arguments = self._sequence(node.args)
        keywords = self._mapping((keyword.arg, keyword.value) for keyword in node.keywords)
        if isinstance(node.func, ast.Attribute):
            name, owner = node.func.attr, self._value(node.func.value)
            if isinstance(owner, Location) and name in ("open", "read_text"):
                return self._open(owner.path) if name == "open" else self._open(owner.path).text
            if owner is not UNKNOWN:
                return values.method(owner, name, arguments, keywords, may_change=self._certain)
        elif isinstance(definition := self._value(node.func), ast.FunctionDef):
            return self._enter(definition, arguments, keywords)
        call = Call(ast.unparse(node.func), arguments, keywords)
        self.calls.append(call)
        name = call.function.rpartition(".")[2]
        if name == "open":
            return self._open(values.path_of(arguments[0]))
        return values.function(name, arguments, keywords)

    def _enter(self, function: ast.FunctionDef, given: list[Any], named: dict[str, Any]) -> Any:
        if len(self._names.maps) > _DEPTH:
            return UNKNOWN
        names = [parameter.arg for parameter in function.args.args]
        defaults = map(self._value, reversed(function.args.defaults))
        scope = dict.fromkeys(names, UNKNOWN) | dict(zip(reversed(names), defaults, strict=False))
        scope |= dict(zip(names, given, strict=False)) | named
        if function.args.vararg:
            scope[function.args.vararg.arg] = given[len(names) :]
        self._names = self._names.new_child(scope)
        try:
            self._block(function.body)
        except _Return as result:
            return result.args[0]
        finally:
            self._names = self._names.parents
        return UNKNOWN

    def _open(self, path: str) -> Opened:
        file = self._tree.file(path)
        if file is None:
            raise LookupError(path)
        self.opened.append(file)
        return Opened(file.text())
