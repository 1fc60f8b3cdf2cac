"""Finds the header of a CSV file as people save it, and reads the rows below."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from lstmbench.errors import UsageError, unknown

# The comma comes last: in a file of one column it may be a decimal mark.
SEPARATORS = ";\t|,"
HEADER_WITHIN = 200  # lines


class Row(NamedTuple):
    line: int
    cells: list[str]


def key(name: str) -> str:
    """What is left of a column's name without letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name.casefold())


class Table:
    """The header is the fullest of the first lines that name the column `wanted`."""

    def __init__(self, text: str, wanted: str) -> None:
        self._text = text
        lines = [line[: csv.field_size_limit()] for line in islice(_lines(text), HEADER_WITHIN)]
        readings = [
            (separator, Row(number, _split(line, separator)))
            for separator, (number, line) in product(SEPARATORS, enumerate(lines, 1))
        ]
        naming = [each for each in readings if key(wanted) in map(key, each[1].cells)]
        self.separator, header = max(naming or readings, key=lambda each: _words(each[1].cells))
        self.line, self.names = header
        while self.names and not self.names[-1]:
            self.names.pop()
        if not any(self.names):
            raise UsageError("it has no header that names its columns")

    def column(self, name: str) -> int:
        exact = [index for index, each in enumerate(self.names) if each == name]
        found = exact or [index for index, each in enumerate(self.names) if key(each) == key(name)]
        if not found:
            raise unknown("column", name, [each[:40] for each in self.names[:30] if each])
        if len(found) > 1:
            raise UsageError(f"{len(found)} columns are called {name!r}; rename all but one")
        return found[0]

    def rows(self) -> Iterator[Row]:
        """Every row below the header, the empty ones too."""
        lines = islice(_lines(self._text), self.line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        start = self.line + 1
        try:
            for cells in reader:
                end = self.line + reader.line_num
                if end > start and self._holds_rows(cells):
                    raise csv.Error("a cell holds whole rows")
                yield Row(start, _stripped(cells))
                start = end + 1
        except csv.Error as error:
            raise UsageError(f"line {start}: {error}; is a quote left open?") from None

    def _holds_rows(self, cells: list[str]) -> bool:
        lines = (line for cell in cells for line in cell.split("\n")[1:] if line)
        return any(line.count(self.separator) == len(self.names) - 1 for line in lines)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _split(line: str, separator: str) -> list[str]:
    return _stripped(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))


def _stripped(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _words(cells: Sequence[str]) -> int:
    return sum(any(map(str.isalpha, cell)) for cell in cells)
