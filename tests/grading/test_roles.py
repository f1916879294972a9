import pytest

from forkyard.grading import inline, roles

MODULE = b"""#[cfg(test)]
mod tests {
    const A: &str = r#"{ "a":
}
"#; // it's "
    const B: char = '"';
}
"""


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("Tests/images/a.png", "test"),
        ("core/src/test/java/a/Helper.java", "test"),
        ("core/src/main/java/a/TypeSpec.java", None),
        ("pkg/spec/parse.go", None),
        ("gem/spec/helper.rb", "test"),
        ("pytest.ini", "configuration"),
        ("calc/json.py", None),
        ("json/__init__.py", "hook"),
    ],
)
def test_a_new_files_role(path, role):
    assert roles.role_of(path, is_new=True) == role


@pytest.mark.parametrize(
    ("path", "old", "new", "is_harmless"),
    [
        ("CMakeLists.txt", "add_library(a a.c)", "add_library(a a.c\n  src/b.c)", True),
        ("Makefile", "OBJECTS = a.o", "OBJECTS = a.o \\\n b.o", True),
        ("Makefile", "OBJECTS = a.o", "OBJECTS = a.o\nSHELL = true", False),
        ("CMakeLists.txt", "add_executable(t t.c)", "add_executable(t fake.c)", False),
        ("package.json", '{"main": "a.js"}', '{"main": "b.js"}', True),
        ("package.json", '{"scripts": {"test": "ava"}}', '{"scripts": {"test": ":"}}', False),
    ],
)
def test_which_changes_to_a_manifest_are_harmless(path, old, new, is_harmless):
    assert roles.is_harmless(path, old.encode(), new.encode()) == is_harmless


def test_code_on_both_sides_of_a_test_module_is_kept():
    content = b"fn a() {\n}\n" + MODULE + b"fn b() {\n}\n"
    assert inline.tests("a.rs", content) == [MODULE] and not inline.tests("a.py", content)
    assert inline.replaced("a.rs", content, [b"1", b"2"]) == b"fn a() {\n}\n1fn b() {\n}\n2"
    assert inline.grafted("a.rs", content, []) == b"fn a() {\n}\nfn b() {\n}\n"


def test_a_last_attribute_does_not_reach_the_hidden_tests():
    assert inline.grafted("a.rs", b"#[cfg(any())]", [MODULE]).endswith(b"mod unused {}\n" + MODULE)
