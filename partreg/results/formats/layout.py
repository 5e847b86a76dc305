"""A report as rows of text, and the breaking of long entries into lines."""

import unicodedata
from typing import NamedTuple

from partreg.core.partitions.labels import wrap_rule

Grid = list[list[str]]
GUTTER = 2
_NARROWEST = 24


class Page(NamedTuple):
    """A report's text. ``facts`` has two (label, value) pairs a row; a table's header is first."""

    title: str
    facts: Grid
    tables: list[Grid]
    notes: list[str]


def one_line(value: object) -> str:
    """Return a value as text without line breaks or control characters."""
    return "".join(char if char.isprintable() else " " for char in str(value))


def length(text: str) -> int:
    """Return the columns that text fills in a terminal."""
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.combining(char) > 0 for char in text)


def widths(rows: Grid) -> list[int]:
    """Return the width of each column."""
    return [max(map(length, column)) for column in zip(*rows, strict=True)]


def span(rows: Grid) -> int:
    """Return the width of a table."""
    return sum(width + GUTTER for width in widths(rows)) - GUTTER


def folded(rows: Grid, column: int, width: int) -> list[Grid]:
    """Wrap one column so that the table fits a width. Each row becomes a grid of its lines.

    The lines after a row's first start with two spaces.
    """
    room = max(widths(rows)[column] + width - span(rows), _NARROWEST) if rows else 0
    blocks = []
    for row in rows:
        fits = length(row[column]) <= room
        first, *more = [row[column]] if fits else wrap_rule(row[column], room - 2)
        blank = [""] * len(row)
        lines = [(row, first), *((blank, f"  {line}") for line in more)]
        blocks.append([[*cells[:column], text, *cells[column + 1 :]] for cells, text in lines])
    return blocks


def unfolded(blocks: list[Grid]) -> Grid:
    """Return the lines of several rows as one grid."""
    return [line for block in blocks for line in block]
