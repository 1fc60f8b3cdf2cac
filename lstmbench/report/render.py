"""Fills the HTML and Markdown templates, which escape every value that goes into them."""

import base64
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lstmbench.errors import UsageError
from lstmbench.report.run import Run
from lstmbench.report.run_sections import run_sections, where
from lstmbench.report.speed_sections import speed_sections
from lstmbench.report.training_sections import training_sections
from lstmbench.report.verdict import judge

# A cell longer than this may wrap; shorter ones, such as a number and its unit, stay on one line.
LONG_CELL = 26


def render(run: Run) -> list[str]:
    verdict = judge(run)
    sections = [*speed_sections(run), *training_sections(run), *run_sections(run)]
    about = [run.info["settings"].get("name"), where(run.info["machine"]), run.info["started"][:10]]
    context = {"verdict": verdict, "sections": sections, "about": " · ".join(filter(None, about))}
    files = {_figure_path(picture.name): picture.svg for section in sections for picture in section.pictures}
    for name, environment in (
        ("report.html", _environment(autoescape=True)),
        ("report.md", _environment(finalize=_escape_markdown)),
    ):
        files[name] = environment.get_template(f"{name}.j2").render(context)
    try:
        (run.path / "figures").mkdir(exist_ok=True)
        for name, text in files.items():
            (run.path / name).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot write the report into {run.path}: {error.strerror}") from None
    return verdict.sentences()


def _environment(**escaping: Any) -> Environment:
    environment = Environment(
        loader=PackageLoader("lstmbench.report", "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **escaping,
    )
    environment.filters |= {"figure_path": _figure_path, "base64": _base64}
    environment.tests["long"] = lambda cell: len(cell) > LONG_CELL
    return environment


def _figure_path(name: str) -> str:
    # Names hold stored text, which must not steer a write out of the folder.
    return f"figures/{re.sub('[^a-z0-9]+', '-', name)}.svg"


def _base64(svg: str) -> str:
    return base64.b64encode(svg.encode(errors="replace")).decode()


def _escape_markdown(value: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(str(value).split()))
