"""Rules for Ruby's usual failures."""

import re
import shlex

from forkyard.ecosystems import ranges
from forkyard.ecosystems.ruby import gems
from forkyard.ecosystems.ruby.toolchain import DEBIANS, RUBY
from forkyard.ecosystems.rules import Changes, Failure
from forkyard.recipes import edits
from forkyard.recipes.recipe import TESTBED, Install, Recipe, Run, Step, Variables

_TOO_OLD = {
    r"(?:requires|depends on) [Rr]uby (?:version )?\(?>= ?(?P<version>\d\.\d+)": "",
    r"Your Ruby version is \S+, but your Gemfile specified [~>= ]*(?P<version>\d\.\d+)": "",
    r"undefined method .(filter_map|tally|except|intersect\?). for"
    r"|uninitialized constant Data\b": "",
}
_TOO_NEW = {
    r"Your Ruby version is \S+, but your Gemfile specified [~>= ]*(?P<version>\d\.\d+)": "",
    r"undefined method .(exists\?|taint|untaint|tainted\?). for"
    r"|uninitialized constant \S*(Fixnum|Bignum)": "3.1",
    r"undefined method .(escape|unescape|encode). for URI"
    r"|tried to create Proc object without a block"
    r"|wrong number of arguments \(given \d+, expected \d+(; required keyword|\))": "2.7",
    r"Psych::(BadAlias|DisallowedClass|AliasesNotEnabled)": "3.0",
    r"requires [Rr]uby (version )?(~>|<)": "",
}
_UNREACHABLE = re.compile(
    r"Could not (fetch specs from|reach host|download gem from) \S+|Could not fetch specs"
)
_UNLOADED = re.compile(r"cannot load such file -- ([a-z][\w-]*)(/[\w/-]+)?")
_GEM_OF = {"test": "test-unit", "active_support": "activesupport", "active_record": "activerecord"}
_WERROR = re.compile(r"\[-Werror[=,][\w+=-]+\]")


def toolchain_too_old(failure: Failure) -> Changes:
    """The code or a gem needs a later Ruby."""
    return RUBY.too_old(failure, _TOO_OLD)


def toolchain_too_new(failure: Failure) -> Changes:
    """Ruby has dropped what the code uses."""
    return RUBY.too_new(failure, _TOO_NEW)


def gems_from_debian(failure: Failure) -> Changes:
    """The registry can't be reached. Code from before Ruby 3 keeps its own Ruby at first."""
    step, found = failure.step, _UNREACHABLE.search(failure.text)
    if not (isinstance(step, Install) and step.kind == "gem" and found):
        return
    names = [*gems.named(failure.folder(step.directory)), *gems.added(step)]
    apt, *rest = gems.from_debian(names, step.directory or TESTBED)
    recipe = edits.before_source(edits.replacing(failure.recipe, step, *rest), apt)
    if ranges.parse(RUBY.series_in(recipe) or "") >= (3, 0):
        recipe = RUBY.moved(recipe, DEBIANS)
    yield f"{found[0]}\nDebian's versions of the gems stand in for the project's", recipe


def ruby_from_debian(failure: Failure) -> Changes:
    """Some of Debian's gems, such as those with native code, load only in Debian's own Ruby."""
    has_debians_gems = any(map(gems.is_from_debian, failure.recipe.steps))
    if has_debians_gems and (found := _UNLOADED.search(failure.text)):
        yield found[0], RUBY.moved(failure.recipe, DEBIANS)


def missing_gem(failure: Failure) -> Changes:
    """The tests require a gem that isn't declared, such as one that Ruby used to include."""
    if failure.step or not (found := _UNLOADED.search(failure.text)):
        return
    name = (
        f"net-{found[2][1:]}" if found[1] == "net" and found[2] else _GEM_OF.get(found[1], found[1])
    )
    if not failure.tree.files(f"lib/{found[1]}*", f"*/{found[1]}.rb", f"*/*/{found[1]}.rb"):
        yield found[0], _with_gem(failure, name)


def warnings_as_errors(failure: Failure) -> Changes:
    """A native gem makes errors of warnings."""
    if failure.step and (found := _WERROR.search(failure.text)):
        yield found[0], edits.with_words(failure.recipe, "--with-cflags=-w", "CONFIGURE_ARGS")


def _with_gem(failure: Failure, name: str) -> Recipe:
    recipe = failure.recipe
    for step in recipe.steps:
        if isinstance(step, Run) and gems.is_from_debian(step):
            apt, end = gems.debian_packages([name]), f" >{gems.GEMFILE}"
            recipe = edits.rewording(recipe, step, end, f" {shlex.quote(name)}{end}")
            return RUBY.moved(edits.before_source(recipe, apt), DEBIANS)
        if isinstance(step, Install) and step.kind == "gem":
            more = dict.fromkeys([*gems.added(step), name])
            return edits.replacing(
                recipe,
                step,
                *gems.bundle(failure.folder(step.directory), step.directory or TESTBED, more),
            )
    directory = recipe.suite.directory if recipe.suite else TESTBED
    steps: list[Step] = gems.bundle(
        failure.folder(directory), directory, ["minitest", "test-unit", name]
    )
    return edits.appending(recipe, *steps, Variables({"RUBYOPT": "-rbundler/setup"}))


RULES = (
    gems_from_debian,
    ruby_from_debian,
    toolchain_too_old,
    toolchain_too_new,
    missing_gem,
    warnings_as_errors,
)
