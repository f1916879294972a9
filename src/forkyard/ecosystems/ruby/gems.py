"""Which gems a project names, and the steps that install them."""

import re
import shlex
from collections.abc import Iterable

from msgspec.structs import replace

from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import CACHES, Apt, Install, Run, Step, Variables

HOME = f"{CACHES}/gems"
GEMFILE = f"{CACHES}/Gemfile"
"""Ours, for a project that has none or whose own won't do."""
WITH_RUBY = frozenset(("minitest", "rake", "test-unit"))

_BUNDLING = "Bundling Debian's gems"
_NAMED = re.compile(
    r"""(?m)^\s*(?:gem|\w+\.add_(?:\w+_)?dependency)[ (]+(?:["']|%q[<{(])(\w[\w.-]*)"""
)
_TOOLS = re.compile(
    r"rubocop.*|standard|pry.*|guard.*|yard|rdoc|bundler|debug|irb|sorbet.*|steep|solargraph"
)
_PROGRAMS = ("cucumber", "pry", "puma", "rails", "rubocop", "yard")
"""Debian names these without its prefix."""
# conda's Ruby remembers the compilers that built it, by names that only conda has.
_COMPILERS = """\
for name in $(ruby -e 'puts RbConfig::CONFIG.values' | grep -oE '\\w+-conda\\w*-linux-[a-z+-]+'); do
    if own=$(command -v "${name##*-}"); then ln -sf "$own" "/usr/local/bin/$name"; fi
done
"""
_USABLE = """\
usable = ->(need) { need.matching_specs.any? { |spec| spec.runtime_dependencies.all?(&usable) } }
ARGV.each { |name| puts "gem #{name.dump}" if usable[Gem::Dependency.new(name)] }"""
_LISTING = """\
bundle exec ruby -rdigest -e 'Bundler.load.specs.each { |gem|
  digest = "sha256:#{Digest::SHA256.file(gem.cache_file)}" if File.file?(gem.cache_file)
  puts "#{gem.name} #{gem.version} #{digest}" }'"""


def named(folder: Tree) -> list[str]:
    """The gems that its Gemfile and gemspec ask for."""
    files = folder.files("Gemfile", "gems.rb", "*.gemspec")
    return list(
        dict.fromkeys(name for file in files for name in _NAMED.findall(file.text_or_nothing()))
    )


def bundle(folder: Tree, directory: str, more: Iterable[str] = ()) -> list[Step]:
    """From the registry: what the project declares, and more gems beside that."""
    own = next(iter(folder.files("Gemfile", "gems.rb")), None)
    lines = [f'gem "{name}", require: false' for name in more]
    command, steps = _COMPILERS, list[Step]()
    lock = "".join(file.text_or_nothing() for file in folder.files("Gemfile.lock"))
    if locked := re.search(r"BUNDLED WITH\s+([\d.]+)", lock):
        mirror = "${RUBYGEMS_MIRROR:+--clear-sources --source $RUBYGEMS_MIRROR}"
        command += (
            f"gem install bundler --conservative --no-document -v {locked[1]} {mirror} || true\n"
        )
    if lines or not own:
        first = (
            [f"eval_gemfile {f'{directory}/{own.name}'!r}"]
            if own
            else ["source Gem.default_sources.first"]
        )
        if not own and folder.files("*.gemspec"):
            first.append(f"gemspec path: {directory!r}")
        command += _writing([*first, *lines]) + (
            f"cp -n Gemfile.lock {GEMFILE}.lock\n" if lock else ""
        )
        steps.append(Variables({"BUNDLE_GEMFILE": GEMFILE}))
    command += "BUNDLE_USER_HOME=/tmp/bundle bundle install --retry 1 --jobs 4"
    locks = ("Gemfile.lock", "gems.locked", f"{GEMFILE}.lock")
    step = Install("Installing gems", command, "gem", _LISTING, directory)
    return [*steps, replace(step, locks=locks, leaves_locks=True)]


def added(step: Install) -> list[str]:
    """The gems that `bundle` was given beside the project's."""
    return re.findall(r'gem "([\w.-]+)", require: false', step.command)


def from_debian(names: Iterable[str], directory: str) -> list[Step]:
    """Whichever versions Debian has, under a Gemfile that asks for no more than is there."""
    wanted = [name for name in names if not _TOOLS.fullmatch(name)]
    asked = dict.fromkeys([*wanted, *sorted(WITH_RUBY)])
    listing = f"{shlex.join(['ruby', '-e', _USABLE, *asked])} >{GEMFILE}"
    variables = {
        "BUNDLE_GEMFILE": GEMFILE,
        "RUBYLIB": f"{directory}/lib",
        "GEM_PATH": f"{HOME}:/usr/share/rubygems-integration/all:",
    }
    return [
        debian_packages(wanted),
        Variables(variables),
        Run(
            _BUNDLING,
            f"mkdir -p {CACHES}\n{listing}\nbundle install --local",
            directory=directory,
        ),
    ]


def debian_packages(names: Iterable[str]) -> Apt:
    """The step that installs those of the gems that Debian has."""
    spellings = (name.lower().replace("_", "-") for name in names)
    packages = (n if n in _PROGRAMS else f"ruby-{n.removeprefix('ruby-')}" for n in spellings)
    return Apt((), optional=tuple(packages))


def is_from_debian(step: Step) -> bool:
    """Whether it is the step of `from_debian` that writes the Gemfile."""
    return step.title == _BUNDLING


def _writing(lines: list[str]) -> str:
    return f"mkdir -p {CACHES}\nprintf '%s\\n' {shlex.join(lines)} >{GEMFILE}\n"
