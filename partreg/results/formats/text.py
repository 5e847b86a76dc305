"""A report as plain text."""

import textwrap

from partreg.results.formats.layout import (
    GUTTER,
    Grid,
    Page,
    folded,
    length,
    span,
    unfolded,
    widths,
)

_NARROWEST, _WIDEST = 78, 100


def _aligned(rows: Grid, flush_left: int, width: int) -> list[str]:
    """Pad rows into columns, and widen the last of those that are flush left to fill the width."""
    sizes = widths(rows)
    sizes[flush_left - 1] += width - span(rows)

    def padded(place: int, text: str) -> str:
        padding = " " * (sizes[place] - length(text))
        return text + padding if place < flush_left else padding + text

    return [(" " * GUTTER).join(map(padded, range(len(row)), row)) for row in rows]


def as_text(page: Page) -> str:
    """Return the report in aligned columns, with long rules wrapped."""
    facts = unfolded(folded(page.facts, 1, _WIDEST))
    tables = [folded(table, 0, _WIDEST) for table in page.tables]
    width = max(_NARROWEST, span(facts), *(span(unfolded(table)) for table in tables))
    lines = [page.title.center(width), "=" * width]
    if facts:
        # The second label is padded here, so that the space left over falls after the first value.
        size = widths(facts)[2:]
        joined = [[a, b, f"{c:<{size[0]}}{d:>{size[1] + GUTTER}}"] for a, b, c, d in facts]
        lines += [*_aligned(joined, 2, width), "=" * width]
    for table in tables:
        rows, header = _aligned(unfolded(table), 1, width), len(table[0])
        lines += [*rows[:header], "-" * width, *rows[header:], "=" * width]
    for note in page.notes:
        lines += textwrap.wrap(note, width, subsequent_indent="  ")
    return "\n".join(line.rstrip() for line in lines)
