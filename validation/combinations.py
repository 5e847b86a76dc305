"""Rewrite the manual's table of the options that do not combine."""

import re
from pathlib import Path

import partreg as pr
from partreg.fitting.combinations import RESTRICTIONS

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"
_HEADER = "| Any of these | | |\n|---|---|---|\n"


def _listed(names, joint):
    return joint.join(re.sub(r"\w+=\S*", r"`\g<0>`", name) for name in names.split(" | "))


def page():
    """Return the page with its table as the restrictions give it."""
    forest = " | ".join(row.options for row in pr.Forest().traits().restrictions)
    rows = [(row.options, row.needs, row.others) for row in RESTRICTIONS]
    table = _HEADER + "".join(
        f"| {_listed(options, ', ')} | {'needs' if needs else 'cannot go with'} | "
        f"{_listed(others, ' or ')} |\n"
        for options, needs, others in [*rows, (forest, False, "partition=Forest()")]
    )
    return re.sub(re.escape(_HEADER) + r"(\|.*\n)*", lambda _: table, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
