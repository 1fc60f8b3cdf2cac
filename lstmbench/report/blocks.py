"""What a section is made of. All of it is plain text, which the templates escape."""

from collections.abc import Sequence
from typing import NamedTuple


class Picture(NamedTuple):
    name: str  # of its file
    caption: str
    svg: str


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    folded: bool = False


class Sample(NamedTuple):
    title: str
    text: str  # shown with its own line breaks


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    samples: Sequence[Sample] = ()
