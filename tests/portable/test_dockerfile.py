"""Here forkyard builds what it exports. benchmarks/exports.py has Docker do it."""

import pytest
from commandline import cli
from dockerfiles import build, environment
from projects import baseline

import forkyard


@pytest.mark.slow
def test_the_steps_give_the_same_outcomes_without_network(
    built, source, tmp_path, name, monkeypatch
):
    forkyard.export(built.name, tmp_path, format="dockerfile")
    text = (tmp_path / "Dockerfile").read_text()
    assert "docopt==0.6.2" in text and "./ed_1." in text and str(source) not in text
    (tmp_path / "Dockerfile").write_text(text.replace("\nRUN ", "\nRUN --network=none "))
    again = forkyard.build(tmp_path / "Dockerfile", name=name)
    assert (again.verdict, baseline(again)) == ("verified", baseline(built))
    assert "4 passed, 1 skipped" in cli("run", name).stdout


def test_what_has_no_steps_is_written_as_its_files(store, tmp_path, name):
    text = """
        FROM base
        RUN rm /etc/motd
        ENV A='"$b" \\'
        LABEL c="d e"
        USER bin
        EXPOSE 80
        HEALTHCHECK --retries=2 CMD ["true"]
        ONBUILD RUN true
        ENTRYPOINT ["echo", "é"]
        """
    original = build(tmp_path / "original", text)
    forkyard.export(original, tmp_path / "out", format="dockerfile")
    assert forkyard.build(tmp_path / "out/Dockerfile", name=name).verdict == "built"
    assert cli("diff", original, name).stdout == "No differences.\n"
    for field in ("labels", "ports", "health", "triggers"):
        assert getattr(environment(name).image, field) == getattr(
            environment(original).image, field
        )
