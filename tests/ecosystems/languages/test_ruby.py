import pytest
from projects import RECENT, baseline, build, choices, outcomes, packages, recipe, rules, run

import forkyard

slow = pytest.mark.slow
DAY = "2022-10-01"
LIBRARY = {"lib/sum.rb": "def sum(a, b) = a + b\n"}
BROKEN = {"lib/sum.rb": "def sum(a, b) = 0\n"}
SOURCE = "source Gem.default_sources.first\n"
MINITEST = """
    require "minitest/autorun"
    require "sum"
    class SumTest < Minitest::Test
      def test_adds = assert_equal(3, sum(1, 2))
      def test_adds_more = puts("1 runs, 1 assertions, 1 failures")
      def test_later = skip
    end
    describe "a [spec]" do
      it("é works") {}
    end
"""
TEST_UNIT = """
    require "test/unit"
    require "sum"
    class SumTest < Test::Unit::TestCase
      def test_adds = assert_equal(3, sum(1, 2))
      def test_later = omit
      data("one" => 1)
      def test_each(number) = assert(number)
    end
"""
RSPEC = """
    require "sum"
    RSpec.describe "sum" do
      it("adds") { expect(sum(1, 2)).to eq 3 }
      it("adds [é]") {}
      it { expect(1).to eq 1 }
      xit("later") {}
      it("is known to fail") { pending; raise }
    end
"""
SPEC = "spec/sum_spec.rb"
RUNNERS = {
    "minitest": (
        {"test/test_sum.rb": MINITEST},
        {
            "SumTest#test_adds": "passed",
            "SumTest#test_adds_more": "passed",
            "SumTest#test_later": "skipped",
            "a [spec]#test_0001_é works": "passed",
        },
    ),
    "test-unit": (
        {"test/tc_sum.rb": TEST_UNIT},
        {
            "SumTest#test_adds": "passed",
            "SumTest#test_later": "skipped",
            "SumTest#test_each[one]": "passed",
        },
    ),
    "rspec": (
        {"Gemfile": f'{SOURCE}gem "rspec", "~> 3.9"\ngem "rubocop"\n', SPEC: RSPEC},
        {
            f"{SPEC}::sum adds": "passed",
            f"{SPEC}::sum adds [é]": "passed",
            f"{SPEC}[1:3]": "passed",
            f"{SPEC}::sum later": "skipped",
            f"{SPEC}::sum is known to fail": "xfailed",
        },
    ),
}


@pytest.fixture(scope="module", params=RUNNERS)
def case(request, store, tmp_path_factory):
    files, expected = RUNNERS[request.param]
    return build(tmp_path_factory.mktemp(request.param), LIBRARY | files, DAY), expected


def test_exact_ids(case):
    built, expected = case
    assert (built.verdict, baseline(built)) == ("verified", expected)
    assert rules(built) == ["gems-from-debian"] * (SPEC in str(expected))


def test_selection_after_an_edit(case):
    built, (first, *_, last) = case
    assert outcomes(run(built, [first, last], BROKEN)) == {first: "failed", last: case[1][last]}
    with pytest.raises(forkyard.InputError, match="No test matches"):
        run(built, [first[:-1]])


def test_a_file_that_does_not_load(case):
    built, (first, *_) = case
    assert not run(built, edits={"lib/sum.rb": "def ("}).collected
    assert outcomes(run(built, [first], {"lib/sum.rb": "def ("})) == {first: "error"}


@pytest.fixture(scope="module")
def source(store, tmp_path_factory):
    """A folder of gems, indexed by RubyGems itself. One has native code."""
    ruby = build(tmp_path_factory.mktemp("tools"), LIBRARY | RUNNERS["minitest"][0], DAY)
    folder = tmp_path_factory.mktemp("gems")
    with forkyard.Sandbox(ruby.name) as box:
        box.write("/tmp/g/ext/extconf.rb", 'require "mkmf"; create_makefile "fast"')
        box.write("/tmp/g/ext/fast.c", "#include <ruby.h>\nvoid Init_fast(void) {}")
        native = 's.files = Dir["ext/*"]; s.extensions = ["ext/extconf.rb"]'
        for name, version, files in (
            ("fast", "1.0", native),
            ("fast", "2.0", native),
            ("minitest", "5.15", 's.files = Dir["lib/**/*.rb"]'),
        ):
            spec = f'new("{name}", "{version}") {{ |s| s.summary = s.author = "x"; {files} }}'
            box.write(f"/tmp/g/{version}.gemspec", f"Gem::Specification.{spec}")
        made = box.run("""
            cd /tmp/g && cp -r "$(dirname "$(gem which minitest)")" lib
            for spec in *.gemspec; do gem build $spec; done
            mkdir -p /tmp/source/gems && mv *.gem /tmp/source/gems
            gem generate_index -d /tmp/source
        """)
        assert made.exit_code == 0, made
        box.download("/tmp/source", folder / "source")
    return folder / "source"


@slow
@pytest.mark.parametrize("date", ["2020-09-01", "2024-09-01"])
def test_a_lock_file_and_a_native_gem_from_a_local_source(source, tmp_path, monkeypatch, date):
    monkeypatch.setenv("FORKYARD_RUBYGEMS_MIRROR", str(source))
    files = {
        "Gemfile": 'source "https://gems.example.org"\ngem "fast"\ngem "minitest"\n',
        "Gemfile.lock": """
            GEM
              remote: https://gems.example.org/
              specs:
                fast (1.0)
                minitest (5.15)

            PLATFORMS
              ruby

            DEPENDENCIES
              fast
              minitest
        """,
        "test/it_test.rb": """
            require "minitest/autorun"
            require "fast"
            class It < Minitest::Test
              def test_it; end
            end
        """,
    }
    built = build(tmp_path, files, date)
    assert (baseline(built), built.repairs) == ({"It#test_it": "passed"}, ())
    assert packages(built, "gem")["fast"] == "1.0"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ("3.1", "its date")),
        ({".ruby-version": "ruby-2.7.4\n"}, ("2.7", ".ruby-version")),
        ({"Gemfile": "ruby '~> 3.3.1'"}, ("3.3", "Gemfile")),
        ({"a.gemspec": 's.required_ruby_version = ">= 3.2"'}, ("3.2", "a.gemspec")),
    ],
)
def test_the_version(tmp_path, files, expected):
    assert choices(recipe(tmp_path, {"Gemfile": ""} | files, DAY), "ruby") == [expected]


@slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_a_recent_toolchain_gives_the_same_ids(store, tmp_path, runner):
    files, expected = RUNNERS[runner]
    assert baseline(build(tmp_path, LIBRARY | files, RECENT)) == expected
