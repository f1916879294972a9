"""Ruby, as the builder sees it."""

import posixpath
import re
import shlex

from forkyard.ecosystems import guests
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.ecosystems.ruby import gems, repairs
from forkyard.ecosystems.ruby.toolchain import RUBY
from forkyard.ecosystems.toolchains import Choice
from forkyard.ecosystems.tree import Tree
from forkyard.recipes.recipe import Suite, Variables
from forkyard.results.events import Injection, Plan

_TEST = r"(^|/)(test_[^/]*|tc_[^/]*|[^/]*_test|test|[^/]*_spec)\.rb$"
_NO_TEST = re.compile(r"helpers?\.rb$|^(lib|app)/|(^|/)(acceptance|dummy|system|support)/")
_LOAD = 'Dir.glob(ARGV.slice!(0..-1)).sort.each { |file| require "./#{file}" }'
_REQUIREMENT = re.compile(
    r"""(?m)(?:^\s*ruby[ (]+|required_ruby_version\s*=.*?)["']([~<>= ]*\d[^"']*)"""
)


class Ruby(Language):
    names = ("ruby",)
    programs = ("ruby", "bundle", "rake", "rspec", "gem")
    artifacts = (".bundle/", "coverage/", ".rspec_status")
    manifests = ("Gemfile", "gems.rb", "*.gemspec")
    sources = r"\.rb$"
    tests = _TEST
    needs_manifest = False
    rules = repairs.RULES

    def embeds(self, folder: Tree) -> tuple[str, ...]:
        return ("c", "rust", "java") if folder.folder("ext") else ()

    def draft(self, project: Project) -> Draft:
        specs = project.tree.files("*.gemspec")
        draft = Draft(name=specs[0].name.rpartition(".")[0] if specs else None)
        RUBY.add(draft, RUBY.choose(project, _needs(project)), {"GEM_HOME": gems.HOME})
        draft.tools.append(Variables(path=(f"{gems.HOME}/bin",)))
        declared, runners = gems.named(project.tree), dict(_runners(project))
        lacking = [name for name in runners if not any(each.startswith(name) for each in declared)]
        is_bundled = bool(project.tree.files(*self.manifests)) or "rspec" in runners
        if is_bundled:
            is_implied = "rails" in declared or "railties" in declared
            draft.dependencies += gems.bundle(
                project.tree, project.directory, [] if is_implied else lacking
            )
        prepare = "bundle exec rake compile" if "rake-compiler" in declared else ""
        for name, command in runners.items():
            suite = Suite(
                "command", "bundle exec " * is_bundled + command, project.directory, prepare=prepare
            )
            draft.test(suite, f"its {name} files")
        return draft

    def reporters(self, folder: str, plan: Plan) -> Injection:
        return Injection(guests.files("ruby"), options={"RUBYOPT": f"-r{folder}/ruby/hook.rb"})


def _needs(project: Project) -> Choice | None:
    for file in project.tree.files(*Ruby.manifests):
        if found := _REQUIREMENT.search(file.text_or_nothing()):
            return Choice(found[1], file.path)
    return None


def _runners(project: Project) -> list[tuple[str, str]]:
    """Each framework's gem and command. A Rakefile is passed by, since it needs much more."""
    paths = [path for path in project.matching(_TEST) if not _NO_TEST.search(path)]
    specs = [path for path in paths if path.endswith("_spec.rb")]
    sample = project.text(*specs[:5], "spec/*helper.rb")
    found = []
    if specs and not re.search(r"require\s+.minitest", sample):
        found.append(("rspec", "rspec" if project.tree.folder("spec") else "rspec ."))
        paths = [path for path in paths if path not in specs]
    if paths:
        code = project.text(*paths[:5], "test/*helper.rb")
        folders = dict.fromkeys(path.partition("/")[0] for path in paths if "/" in path)
        options = [f"-I{folder}" for folder in ("lib", *folders)]
        command = shlex.join(["ruby", *options, "-e", _LOAD, *sorted(set(map(_glob, paths)))])
        found.append(("test-unit" if re.search("test[/-]unit", code) else "minitest", command))
    return found


def _glob(path: str) -> str:
    """One for the files that are named like this one, so that a test that is added runs too."""
    folder, name = posixpath.split(path)
    name = re.sub(r"^(test_|tc_).*", r"\1*.rb", name)
    return posixpath.join(folder, re.sub(r"^[^*]*(_test|_spec)\.rb", r"*\1.rb", name))
