"""A report as HTML."""

from html import escape

from partreg.results.formats.layout import Page

_LEFT = "text-align:left;padding:0.2em 0.6em"
_RIGHT = "text-align:right;padding:0.2em 0.6em;white-space:nowrap"
_TABLE = '<table style="border-collapse:collapse;margin-bottom:1em">'


def _row(texts: list[str], tags: list[str], flush_left: int) -> str:
    cells = (
        f'<{tag} style="{_LEFT if place < flush_left else _RIGHT}">{escape(text)}</{tag}>'
        for place, (text, tag) in enumerate(zip(texts, tags, strict=True))
    )
    return f"<tr>{''.join(cells)}</tr>"


def as_html(page: Page) -> str:
    """Return the report as a fragment that needs no style sheet."""
    # The classes keep MathJax in notebooks from reading dollars and backslashes.
    parts = ['<div class="partreg-summary tex2jax_ignore mathjax_ignore">', _TABLE]
    parts.append(f"<caption>{escape(page.title)}</caption>")
    parts += [*(_row(texts, ["th", "td"] * 2, 3) for texts in page.facts), "</table>"]
    for header, *rows in page.tables:
        parts += [_TABLE, f"<thead>{_row(header, ['th'] * len(header), 1)}</thead><tbody>"]
        parts += [*(_row(texts, ["td"] * len(header), 1) for texts in rows), "</tbody></table>"]
    parts += [f"<p>{escape(note)}</p>" for note in page.notes]
    return "\n".join([*parts, "</div>"])
