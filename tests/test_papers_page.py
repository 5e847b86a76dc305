"""docs/papers.md lists every result of both papers, and cites only code and checks that exist."""

import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
SECTIONS = {section.split(",")[0]: section for section in PAGE.split("\n## ")}
RESULTS = {
    "Nobel": {"Theorem": "A1234567", "Lemma": "1234", "Proposition": "123", "Example": "123"},
    "Morvai": {"Theorem": "12", "Lemma": "1", "Proposition": "1", "Corollary": "12"},
}


def rows(section):
    cells = (line.split("|")[1:-1] for line in section.splitlines())
    return [[cell.strip() for cell in row] for row in cells if len(row) == 5]


@pytest.mark.parametrize("paper", RESULTS)
def test_every_result_has_a_row_with_its_code_and_check(paper):
    found = {row[0]: row for row in rows(SECTIONS[paper])}
    for kind, numbers in RESULTS[paper].items():
        for number in numbers:
            _, _, code, check, how = found[f"{kind} {number}"]
            assert number == "A" or ("`" in code and "`" in check and how)


def test_the_code_exists():
    cited = [row[2] for paper in RESULTS for row in rows(SECTIONS[paper])]
    names = re.findall(r"`(.+?)`", " ".join(code.split(", with ")[0] for code in cited))
    assert len(names) > 30
    for name in names:
        assert (ROOT / name).is_file() or pkgutil.resolve_name(f"partreg.{name}")


def test_the_checks_exist():
    tests = [*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("validation/test_*.py")]
    source = "\n".join(path.read_text(encoding="utf-8") for path in tests)
    defined = set(re.findall(r"^def (test_\w+)", source, re.MULTILINE))
    proved = set(re.findall(r"^@claim\ndef (\w+)", source, re.MULTILINE))
    assert set(re.findall(r"`(test_\w+)`", PAGE)) <= defined
    by_solver = " ".join(row[3] for row in rows(PAGE) if row[4] == "Solver")
    assert set(re.findall(r"`(\w+)`", by_solver)) == proved
