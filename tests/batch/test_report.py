"""Logs, and the page that shows them."""

import re
import shutil
import subprocess
from contextlib import closing

import pytest

from forkyard import progress
from forkyard.batch.logs import Log
from forkyard.batch.records import Record
from forkyard.batch.report import render
from forkyard.batch.secrets import without_secrets
from forkyard.batch.stages import read_stages
from forkyard.builder.attempts import AppliedRepair
from forkyard.results.outcomes import Diagnosis

HOSTILE = "\"'></noscript></script></pre><img src=x onerror=alert(1)>\x1b[31m\0\u202e{{ 7*7 }}"


def write_log(path, *reports):
    with closing(Log(path)) as log:
        for report in reports:
            log.add(progress.STEP if report.startswith("Step") else progress.DETAIL, report)
    return path


def test_a_flood_keeps_both_its_ends_and_the_next_step(tmp_path):
    flood = (f"line {n}" for n in range(50_000))
    path = write_log(tmp_path / "log", "Step 1", *flood, "Step 2", "x" * 10**6)
    first, second = read_stages(path, 10**6)
    assert re.fullmatch(r"(?s)line 0\n.*\[\d+ lines left out\].*line 49999", first.output)
    assert second.title == "Step 2" and path.stat().st_size < 150_000


def test_output_is_never_a_step(tmp_path):
    path = write_log(tmp_path / "log", "Step", "a\n 1.0 > b")
    assert [stage.output for stage in read_stages(path, 100)] == ["a\n 1.0 > b"]


@pytest.mark.parametrize(
    "text",
    [
        "Fetching https://ann:hunter2@example.org/a.git",
        "https://ann:hunter2/more@example.org/a.git",
        "https://example.org/a.zip?token=hunter2",
        "API_KEY='a hunter2' pytest",
    ],
)
def test_credentials_are_removed(text):
    assert "hunter2" not in without_secrets(text)


@pytest.fixture
def hostile_page(tmp_path):
    record = Record(
        name="x",
        key="",
        source=HOSTILE,
        verdict="partial",
        cause=HOSTILE,
        repairs=(AppliedRepair(HOSTILE, HOSTILE),),
        diagnosis=(Diagnosis("network", 2, HOSTILE, (HOSTILE,)),),
        left_out=(HOSTILE,),
        steps=(HOSTILE,),
        suite=HOSTILE,
        columns={HOSTILE: HOSTILE},
    )
    log = write_log(tmp_path / "log", f"Step {HOSTILE}", HOSTILE)
    return render([record], title=HOSTILE, log=lambda _: log)


def test_strangers_text_stays_text(hostile_page):
    assert hostile_page.count("</script>") == 1 and "&lt;img src=x" in hostile_page
    assert not re.search("<img|<link|url\\(|[\0\x1b\u202e]", hostile_page)
    assert "needs the network" in hostile_page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_opens_a_build_and_obeys_nothing_in_it(hostile_page, tmp_path):
    (tmp_path / "report.html").write_text(hostile_page, encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    page = subprocess.run(
        [
            "chromium",
            *options,
            f"--user-data-dir={tmp_path}",
            f"file://{tmp_path}/report.html#item-x",
        ],
        capture_output=True,
        check=True,
        encoding="utf-8",
        timeout=300,
    ).stdout
    body = page[page.index("<main>") : page.index("</main>")]
    assert 'aria-expanded="true"' in body and "<noscript>" not in body
    assert "<img" not in re.sub(r'"[^"]*"', "", re.sub(r"(?<=>)[^<]*", "", body))
    assert "&lt;img src=x" in body


def test_a_thousand_builds_make_a_page_of_bounded_size(tmp_path):
    log = write_log(tmp_path / "log", "Step", *["some output " * 8] * 600, "the last line")
    records = [Record(name=f"x{n}", key="", source="x", verdict="built") for n in range(1000)]
    page = render(records, title="", log=lambda _: log)
    assert len(page) < 10**7 and page.count("the last line") == 1000
