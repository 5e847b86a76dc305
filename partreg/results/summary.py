"""A report of facts, tables and notes, as text, HTML, LaTeX or CSV. Users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from partreg.results.formats import latex, text, web
from partreg.results.formats.layout import Grid, Page, one_line
from partreg.results.formats.numbers import formatted

_LONGEST_FACT = 140
_FORMULA = re.compile(r"\s*(?!-[\d.]+$)[=+@-]")


def _spreadsheet_text(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _shortened(fact: str) -> str:
    return fact if len(fact) <= _LONGEST_FACT else f"{fact[: _LONGEST_FACT - 34]} ... {fact[-29:]}"


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A report that prints as text and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    facts : sequence of (str, str)
        Labelled values for the head of the report.
    tables : sequence of DataFrame
        The first column of each names its rows. The index is not shown, nor, except in CSV, is
        a column with no values.
    notes : sequence of str
    max_rows : int, optional
        Longer tables show only their ends, except in CSV.
    """

    title: str
    facts: Sequence[tuple[str, str]]
    tables: Sequence[pd.DataFrame] = ()
    notes: Sequence[str] = ()
    max_rows: int | None = 60

    def _grid(self, table: pd.DataFrame) -> Grid:
        table = table.dropna(axis="columns", how="all") if len(table) else table
        if self.max_rows is None or len(table) <= max(self.max_rows, 2):
            rows = formatted(table)
        else:
            ends = max(self.max_rows // 3, 1)
            rows = formatted(pd.concat([table.head(ends), table.tail(ends)]))
            gap = f"... {len(table) - 2 * ends:,} more"
            rows.insert(ends, [gap, *[""] * (table.shape[1] - 1)])
        return [[one_line(entry) for entry in row] for row in [table.columns, *rows]]

    def _page(self) -> Page:
        facts = [[f"{label}:", _shortened(one_line(value))] for label, value in self.facts]
        half = (len(facts) + 1) // 2
        pairs = zip(facts[:half], [*facts[half:], ["", ""]], strict=False)
        return Page(
            one_line(self.title),
            [left + right for left, right in pairs],
            [self._grid(table) for table in self.tables],
            [one_line(note) for note in self.notes],
        )

    def as_text(self) -> str:
        """Return the report as plain text."""
        return text.as_text(self._page())

    def as_html(self) -> str:
        """Return the report as an HTML fragment."""
        return web.as_html(self._page())

    def as_latex(self) -> str:
        """Return the report as LaTeX that needs no package. Long tables break across pages."""
        return latex.as_latex(self._page())

    def as_csv(self) -> str:
        """Return the report as CSV, with every row and full precision."""
        rows: list[Sequence[object]] = [[self.title], *self.facts]
        for table in self.tables:
            rows += [[], list(table.columns), *table.itertuples(index=False)]
        rows += [[], *([note] for note in self.notes)]
        written = io.StringIO()
        csv.writer(written).writerows(map(_spreadsheet_text, row) for row in rows)
        return written.getvalue()

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
