import base64
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from lstmbench.report import write_report
from lstmbench.report.figures import COLOURS
from tests.report.invented import TEXT, gpu_sweep, saved, timed, trained

CURVES = [trained("native", False), trained("triton", True, pace=50)]
HOSTILE = "<script>x</script> | **b** [a](http://b) $\\frac$ `c`"


def test_a_whole_report_is_made_without_torch_and_needs_no_other_file(tmp_path):
    saved(tmp_path, gpu_sweep(["bfloat16"]), CURVES, CURVES)
    script = (
        "import sys, lstmbench.cli\ntry: lstmbench.cli.main()\nfinally: assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script, "report", tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

    html, markdown = ((tmp_path / f"report.{kind}").read_text() for kind in ("html", "md"))
    for page in (html, markdown):
        order = [
            "Which backend",
            "LayerNorm pays on the clock",
            "Throughput",
            "The cost of",
            "Start-up",
            "The machine",
        ]
        assert [page.index(part) for part in order] == sorted(page.index(part) for part in order)
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', html))
    embedded = [base64.b64decode(data) for data in re.findall(r'base64,([^"]*)', html)]
    linked = [(tmp_path / path).read_bytes() for path in re.findall(r"\]\((figures/.*)\)", markdown)]
    assert embedded == linked
    assert len(linked) == 8
    assert all(COLOURS["triton"].encode() in svg for svg in linked[:2] + linked[5:7])


@pytest.mark.parametrize(
    ("records", "titles"),
    [
        ({}, []),
        ({"speed": [timed("numba", 1, status="error")]}, ["Cases without a result"]),
        ({"speed": [timed("numba", 1)]}, ["Throughput", "Memory", "Start-up"]),
        ({"curves": CURVES}, ["Learning curves", "Time to the target"]),
        (
            {
                key: [trained("numba", True, status="diverged", turns=[], losses=[])]
                for key in ("fits", "curves")
            },
            ["Learning curves", "A short fit on every backend", "Cases without a result"],
        ),
    ],
)
def test_a_partial_run_gets_the_sections_it_has_data_for(tmp_path, records, titles):
    assert write_report(saved(tmp_path, **records))
    found = re.findall(r'id="part-\d+">\n<h2>(.*)</h2>', (tmp_path / "report.html").read_text())
    assert found == [*titles, "The machine"]


def test_stored_text_stays_text(tmp_path):
    speed = [
        timed(HOSTILE, 1, dtype="../../x"),
        timed("numba", 1, dtype="../../x", status="error", reason=f"{HOSTILE}\n# up"),
    ]
    data = TEXT | dict.fromkeys(["name", "unit", "summary"], HOSTILE) | {"notes": [HOSTILE]}
    sample = {"text": f"</pre>\n\n{HOSTILE}"}
    curves = [trained(HOSTILE, norm, data=data, sample=sample) for norm in (False, True)]
    write_report(saved(tmp_path / "run", speed, curves=curves, name=HOSTILE))

    markdown = MarkdownIt().enable("table").render((tmp_path / "run/report.md").read_text())
    for page in ((tmp_path / "run/report.html").read_text(), markdown):
        assert "&lt;script&gt;x&lt;/script&gt; | **b** [a](http://b) $\\frac$ `c`" in page
        assert not re.search(r"<script|<code>c|<strong>b|href=\"http", page)
    figures = list(tmp_path.rglob("*.svg"))
    assert {figure.parent for figure in figures} == {tmp_path / "run/figures"}
    labelled = [figure for figure in figures if figure.stem != "gradient-norms"]
    assert all(HOSTILE in "".join(ElementTree.parse(figure).getroot().itertext()) for figure in labelled)


def test_links_in_a_strangers_run_are_not_written_through(tmp_path):
    folder = saved(tmp_path / "run", [timed("numba", 1)])
    (mine := tmp_path / "mine").mkdir()
    (mine / "notes").write_text("mine")
    (folder.path / "figures").symlink_to(mine)
    for name in ("report.html", ".report.md.partial"):
        (folder.path / name).symlink_to(mine / "notes")
    write_report(folder)
    assert [file.read_text() for file in mine.iterdir()] == ["mine"]
    assert "Throughput" in (folder.path / "report.html").read_text()
