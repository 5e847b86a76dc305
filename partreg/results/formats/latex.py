"""A report as LaTeX that needs no package."""

import re
from collections.abc import Iterator

from partreg.results.formats.layout import Grid, Page, folded, unfolded

_GREEK = zip(
    "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
    """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega""".split(),  # noqa: SIM905
    strict=True,
)
_ESCAPES = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    # After the end of a row, a bracket or a star would be read as an option of that command.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {char: f"${char}$" for char in "<>|"}
    | {letter: f"$\\{name}$" for letter, name in _GREEK}
    | dict.fromkeys(["<=", "≤"], r"$\leq$")
    | dict.fromkeys([">=", "≥"], r"$\geq$")
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "−": "$-$"}
)
_SPECIAL = re.compile("|".join(map(re.escape, sorted(_ESCAPES, key=len, reverse=True))))
_MINUS = re.compile(r"(?<![^\s(])-(?=\d|inf\b)")
_LIGATURE = re.compile(r"([-',])(?=\1)")
# About what the standard classes' narrowest text block holds, in characters and in lines.
_WIDTH, _LINES_A_BLOCK = 82, 42


def escape(text: str) -> str:
    """Return LaTeX that prints the text."""
    escaped = _SPECIAL.sub(lambda found: _ESCAPES[found[0]], _MINUS.sub("−", text))
    return _LIGATURE.sub(r"\1{}", escaped)


def _line(cells: list[str]) -> str:
    indented = (rf"\quad {escape(t[2:])}" if t.startswith("  ") else escape(t) for t in cells)
    return " & ".join(indented) + r" \\"


def _tabular(alignment: str, *sections: Grid) -> str:
    lines = [rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{alignment}@{{}}}}"]
    for rows in sections:
        lines += [r"\hline", *map(_line, rows)]
    return "\n".join([*lines, r"\hline", r"\end{tabular*}\par\medskip"])


def _blocks(rows: list[Grid]) -> Iterator[Grid]:
    """Yield whole rows in blocks, between which a page may break."""
    block: Grid = []
    for lines in rows:
        if block and len(block) + len(lines) > _LINES_A_BLOCK:
            yield block
            block = []
        block += lines
    yield block


def as_latex(page: Page) -> str:
    """Return the report as tables of the text's width. A long one is set in several blocks."""
    parts = [
        r"\begin{flushleft}\footnotesize\setlength{\tabcolsep}{3pt}",
        r"\renewcommand{\arraystretch}{1.15}",
        rf"{{\centering\textbf{{{escape(page.title)}}}\par}}\nopagebreak\medskip",
        _tabular("lllr", unfolded(folded(page.facts, 1, _WIDTH))),
    ]
    for table in page.tables:
        header, *rows = folded(table, 0, _WIDTH)
        alignment = "l" + "r" * (len(table[0]) - 1)
        parts += [_tabular(alignment, header, block) for block in _blocks(rows)]
    return "\n".join([*parts, *(rf"{escape(note)}\par" for note in page.notes), r"\end{flushleft}"])
