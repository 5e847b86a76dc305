"""A report of facts, tables and notes, as text, HTML, LaTeX or CSV. Users' text stays text."""

import csv
import html
import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}
    | {char: f"${char}$" for char in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"`": r"\textasciigrave{}", '"': r"\textquotedbl{}"}
)
_ROWS_ON_A_PAGE = 40
_GAP = "..."


def format_column(column: pd.Series) -> list[str]:
    """Return a column as text, with one number of decimals that shows its typical value."""
    if column.dtype.kind in "iu":
        return [f"{value:,}" for value in column]
    if column.dtype.kind != "f":
        return [_one_line(value) for value in column]
    if str(column.name).startswith("P>"):
        return [f"{value:.3f}" for value in column]
    sizes = np.abs(column[np.isfinite(column) & (column != 0)].to_numpy())
    if not len(sizes):
        return [f"{value:g}" for value in column]
    decimals = int(np.clip(2 - np.floor(np.log10(np.quantile(sizes, 0.1))), 0, 99))
    if decimals > 7 or sizes.max() >= 1e13:
        return [f"{value:.3e}" for value in column]
    return [f"{value:z.{max(decimals, 3 * (sizes.max() < 1e4))}f}" for value in column]


def wrap_rule(rule: str, width: int) -> list[str]:
    """Return a rule as lines, broken between its conditions where that is enough."""
    first, *others = rule.split(" & ")
    lines = [first]
    for condition in others:
        if len(lines[-1]) + len(condition) + 3 <= width:
            lines[-1] += f" & {condition}"
        else:
            lines.append(f"& {condition}")
    return [part for line in lines for part in textwrap.wrap(line, width, break_on_hyphens=False)]


def _one_line(value: object) -> str:
    return "".join(char if char.isprintable() else " " for char in str(value))


def _latex(text: str) -> str:
    escaped = text.translate(_LATEX).replace("--", "-{}-")
    return escaped.replace("$<$=", r"$\leq$").replace("$>$=", r"$\geq$")


def _spreadsheet_text(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A report that prints as text and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    facts : sequence of (str, str)
        Labelled values for the head of the report.
    tables : sequence of DataFrame
        The first column of each names its rows. The index is not shown.
    notes : sequence of str
    max_rows : int, optional
        Longer tables show only their ends, except in CSV.
    """

    title: str
    facts: Sequence[tuple[str, str]]
    tables: Sequence[pd.DataFrame] = ()
    notes: Sequence[str] = ()
    max_rows: int | None = 60

    def _grids(self) -> list[list[list[str]]]:
        """Return each table as rows of text, the header first."""
        grids = []
        for table in self.tables:
            ends = None if self.max_rows is None else max(self.max_rows // 3, 1)
            cut = ends is not None and len(table) > max(self.max_rows or 0, 2)
            shown = pd.concat([table.head(ends), table.tail(ends)]) if cut else table
            columns = [format_column(column) for _, column in shown.items()]
            rows = [list(row) for row in zip(*columns, strict=True)]
            if cut:
                gap = f"{_GAP} {len(table) - len(rows):,} more"
                rows.insert(len(rows) // 2, [gap, *[""] * (len(columns) - 1)])
            grids.append([[_one_line(name) for name in table.columns], *rows])
        return grids

    def _fact_rows(self) -> list[list[str]]:
        facts = [[f"{label}:", _one_line(value)] for label, value in self.facts]
        half = (len(facts) + 1) // 2
        right = [*facts[half:], ["", ""]]
        return [left + other for left, other in zip(facts[:half], right, strict=False)]

    def as_text(self) -> str:
        """Return the report as plain text."""
        head = _aligned(self._fact_rows(), "<<<>")
        grids = [(grid, "<" + ">" * (len(grid[0]) - 1)) for grid in self._grids()]
        width = max(78, *(len(_aligned(*grid)[0]) for grid in grids), *map(len, head))
        lines = [_one_line(self.title).center(width).rstrip(), "=" * width]
        lines += _aligned(self._fact_rows(), "<<<>", width, stretch=1)
        for grid in grids:
            header, *rows = _aligned(*grid, width)
            lines += ["=" * width, header, "-" * width, *rows]
        lines.append("=" * width)
        for note in self.notes:
            lines += textwrap.wrap(_one_line(note), width, subsequent_indent="  ")
        return "\n".join(line.rstrip() for line in lines)

    def as_html(self) -> str:
        """Return the report as an HTML fragment."""

        def row(texts: list[str], tags: Sequence[str], left: int) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if place < left else "right"}">'
                f"{html.escape(text).replace('$', '<span>$</span>')}</{tag}>"
                for place, (text, tag) in enumerate(zip(texts, tags, strict=True))
            )
            return f"<tr>{''.join(cells)}</tr>"

        # The classes keep MathJax in notebooks from reading dollars and backslashes.
        parts = ['<div class="partreg-summary tex2jax_ignore mathjax_ignore">', "<table>"]
        parts.append(f"<caption>{html.escape(self.title)}</caption>")
        parts += [row(texts, ["th", "td"] * 2, 4) for texts in self._fact_rows()]
        parts.append("</table>")
        for header, *rows in self._grids():
            parts += ["<table>", f"<thead>{row(header, ['th'] * len(header), 1)}</thead><tbody>"]
            parts += [row(texts, ["td"] * len(header), 1) for texts in rows]
            parts.append("</tbody></table>")
        parts += [f"<p>{html.escape(note)}</p>" for note in self.notes]
        return "\n".join([*parts, "</div>"])

    def as_latex(self) -> str:
        """Return the report as LaTeX that needs no package. Long tables break across pages."""

        def tabular(alignment: str, *sections: list[list[str]]) -> str:
            lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline"]
            for rows in sections:
                lines += [*(" & ".join(map(_latex, row)) + r" \\" for row in rows), r"\hline"]
            return "\n".join([*lines, r"\end{tabular}\par\medskip"])

        parts = [
            r"\begin{center}\small",
            rf"\textbf{{{_latex(_one_line(self.title))}}}\par\medskip",
        ]
        parts.append(tabular("lllr", self._fact_rows()))
        for header, *rows in self._grids():
            wide = max(len(row[0]) for row in [header, *rows]) > 32
            alignment = (r"p{0.35\linewidth}" if wide else "l") + "r" * (len(header) - 1)
            step = _ROWS_ON_A_PAGE // (3 if wide else 1)
            for start in range(0, len(rows), step):
                parts.append(tabular(alignment, [header], rows[start : start + step]))
        notes = [rf"{{\footnotesize\noindent {_latex(_one_line(n))}\par}}" for n in self.notes]
        return "\n".join([*parts, r"\end{center}", *notes])

    def as_csv(self) -> str:
        """Return the report as CSV, with every row and full precision."""
        rows: list[Sequence[object]] = [[self.title], *self.facts]
        for table in self.tables:
            rows += [[], list(table.columns), *table.itertuples(index=False)]
        rows += [[], *([note] for note in self.notes)]
        text = io.StringIO()
        csv.writer(text).writerows(map(_spreadsheet_text, row) for row in rows)
        return text.getvalue()

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


def _aligned(rows: list[list[str]], sides: str, width: int = 0, stretch: int = 0) -> list[str]:
    """Pad rows into columns, and widen column ``stretch`` until they fill ``width``."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if widths:
        widths[stretch] += max(width - sum(widths) - 2 * (len(widths) - 1), 0)
    return [
        "  ".join(
            f"{text:{side}{size}}" for text, side, size in zip(row, sides, widths, strict=True)
        )
        for row in rows
    ]
