"""Reads a package's test script as the commands that it comes to.

A script often lints first and uploads coverage last, and `&&` lets one failure hide all that
follows. So each runner becomes a part of the suite by itself.
"""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from forkyard.ecosystems.javascript.package import Package

_QUOTED = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.)"""
_LAUNCHERS = r"(?:(?:npx|cross-env|yarn|pnpm(?: exec)?|\w+=\S*) +)*(?:\S*/)?"
_CHECK = re.compile(
    rf"{_LAUNCHERS}(eslint|tslint|standard|semistandard|ts-standard|xo|jshint|jscs|jslint|prettier"
    r"|stylelint|markdownlint\S*|remark|biome|oxlint|dprint|tsd|tstyche|dtslint|attw|publint|knip"
    r"|flow|depcheck|size-limit|bundlesize|coveralls|codecov|snyk|nsp|cspell|editorconfig-checker"
    r"|eclint|lockfile-lint|aud|npm audit|(nyc|c8|istanbul) (report|check-coverage)"
    r"|(vue-)?tsc\b.*--noEmit|echo|gts (check|lint))(\s|$)"
)
_CHECKING_SCRIPT = re.compile(
    r"(^|[:_-])(\w*lint|format|prettier|audit|type-?check|types|style)($|[:_-])"
)
_PREPARATION = re.compile(
    rf"{_LAUNCHERS}(tsc|babel|rollup|webpack|tsup|tsdown|esbuild|swc|ncc|microbundle|unbuild|tshy|coffee"
    r"|vite build|rimraf|rm|del|mkdirp?|cp|cpy|shx|node-gyp)(\s|$)"
)
_PREPARING_SCRIPT = re.compile(r"(^|[:_-])(build|compile|clean|bundle|generate)($|[:_-])")
_RUNNER = re.compile(r"(^|[ /])(_?mocha|jest|vitest|ava|tape?|karma|jasmine|--test)(\.js)?( |$)")
_FORMATTER = re.compile(
    rf" *\| *{_LAUNCHERS}(tap-[\w-]+|faucet|tnyan|snazzy|coveralls|codecov)\b.*"
)
_RUN = re.compile(
    r"(?:npm (?:run(?:-script)? |(?=t))|(?:yarn|pnpm) (?:run )?|node --run )(?:-s |--silent )?"
    r"([\w:.-]+)(?: -s| --silent)?(?: --)?( .*)?"
)
_RUN_MANY = re.compile(r"(npm-run-all|run-s|run-p) (.*)")
DELEGATES = re.compile(
    r"\b(lerna (run|exec)|turbo |nx |wsrun|workspaces? (run|foreach))"
    r"|\bpnpm (run )?(-r|--recursive|--filter)|--workspaces?\b| -ws\b"
)
_DEEPEST = 8


def commands(package: Package, name: str) -> list[tuple[bool, str]]:
    """Each command of a script in turn, with whether it only prepares for those after it."""
    return list(_script(package.scripts, name, "", is_preparing=False, depth=0))


def _script(
    scripts: dict[str, str], name: str, extra: str, *, is_preparing: bool, depth: int
) -> Iterator[tuple[bool, str]]:
    # A name is only a hint, for commands that we don't know.
    hint = "" if _RUNNER.search(scripts[name]) else name
    if _CHECKING_SCRIPT.search(hint) or depth > _DEEPEST:
        return
    if f"pre{name}" in scripts:
        yield from _script(scripts, f"pre{name}", "", is_preparing=True, depth=depth + 1)
    is_preparing |= bool(_PREPARING_SCRIPT.search(hint))
    for command in _split(scripts[name] + extra):
        if (run := _RUN.fullmatch(command)) and run[1] in scripts:
            yield from _script(
                scripts, run[1], run[2] or "", is_preparing=is_preparing, depth=depth + 1
            )
        elif many := _RUN_MANY.fullmatch(command):
            patterns = [word.strip("\"'") for word in many[2].split() if word[0] != "-"]
            for each in (s for pattern in patterns for s in scripts if fnmatchcase(s, pattern)):
                yield from _script(scripts, each, "", is_preparing=is_preparing, depth=depth + 1)
        elif "$npm_" in command:
            yield is_preparing, f"npm run {shlex.quote(name)}"
            return
        elif not _CHECK.match(command):
            yield is_preparing or bool(_PREPARATION.match(command)), _FORMATTER.sub("", command)


def _split(script: str) -> list[str]:
    """A script that does more than chain commands stays whole."""
    bare = re.sub(_QUOTED, lambda quoted: "_" * len(quoted[0]), script)
    if re.search(r"\|\||[(){`]|(^|[&;] *)(cd|export|set|if|for|source|\.) ", bare):
        return [script.strip()]
    cuts = [0, *(n for joint in re.finditer("&&|;", bare) for n in joint.span()), len(script)]
    pieces = (script[start:end].strip() for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return [piece for piece in pieces if piece and not re.fullmatch(r"exit \d", piece)]
