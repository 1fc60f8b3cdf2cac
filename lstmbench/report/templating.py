"""The HTML and Markdown templates, which escape every value that goes into them."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lstmbench.report.blocks import Section
from lstmbench.results.files import replace_file, writing

# A cell longer than this may wrap; shorter ones, such as a number and its unit, stay on one line.
LONG_CELL = 26


def write_pages(folder: Path, stem: str, sections: Sequence[Section], **context: Any) -> None:
    """`<stem>.html`, and `<stem>.md` with its figures."""
    files = {_figure_path(picture.name): picture.svg for section in sections for picture in section.pictures}
    files |= {
        f"{stem}.{kind}": fill(f"report.{kind}.j2", sections=sections, **context) for kind in ("html", "md")
    }
    with writing(figures := folder / "figures"):
        if figures.is_symlink():  # the folder may be a stranger's
            figures.unlink()
        figures.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        replace_file(folder / name, text)


def fill(template: str, **context: Any) -> str:
    escaping: Any = {"finalize": _escape_markdown} if template.endswith(".md.j2") else {"autoescape": True}
    environment = Environment(
        loader=PackageLoader("lstmbench.report", "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **escaping,
    )
    environment.filters |= {"figure_path": _figure_path, "base64": _base64, "preformatted": _preformatted}
    environment.tests["long"] = lambda cell: len(cell) > LONG_CELL
    return environment.get_template(template).render(context)


def _figure_path(name: str) -> str:
    # Names hold stored text, which must not steer a write out of the folder.
    return f"figures/{re.sub('[^a-z0-9]+', '-', name)}.svg"


def _base64(svg: str) -> str:
    return base64.b64encode(svg.encode(errors="replace")).decode()


def _preformatted(text: str) -> Markup:
    """On one line, so that Markdown takes all of it for HTML."""
    return Markup("<pre>{}</pre>").format(Markup("&#10;").join(text.splitlines()))


def _escape_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(str(value).split()))
