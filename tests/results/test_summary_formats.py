import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import partreg as pr
from partreg.results.formats.latex import escape
from partreg.results.formats.layout import length
from partreg.results.summary import Summary

NAMES = ["<b>50%_x</b>", "$a$ & {b} #1", "=SUM(A1)", 'say "a", \\b ~^', "[x]*", "年収"]


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def everywhere(name):
    table = pd.DataFrame({name: [name], "estimate": [1.0]})
    return Summary(name, [("Label", name)], [table], [name])


def numbers(**columns):
    table = pd.DataFrame({"cell": "a", **columns}).rename(columns={"se": "std err"})
    lines = Summary("", [], [table]).as_text().splitlines()
    return [line.split()[1:] for line in lines if line.startswith("a ")]


@pytest.fixture(scope="module")
def tree():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((4000, 5))).add_prefix("a_rather_long_name_")
    return pr.PartitionRegression(x.sum(axis=1), x, partition=pr.Tree(leaves=50)).fit()


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_text_html_and_csv(name):
    summary = everywhere(name)
    assert summary.as_text().count(name) == 5
    page = Parsed(summary.as_html())
    assert page.texts.count(name) == 5
    assert page.tags <= {"div", "table", "caption", "thead", "tbody", "tr", "th", "td", "p"}
    entries = [entry for row in csv.reader(io.StringIO(summary.as_csv())) for entry in row]
    assert entries.count("'" * name.startswith("=") + name) == 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<b>50%_x</b>", r"$<$b$>$50\%\_x$<$/b$>$"),
        ("$a$ & {b} #1", r"\$a\$ \& \{b\} \#1"),
        (r"\input ~^", r"\textbackslash{}input \textasciitilde{}\textasciicircum{}"),
        ("[x]*", "{[}x{]}{*}"),
        ("-3 < Δ <= 2020-01-02", r"$-$3 $<$ $\Delta$ $\leq$ 2020-01-02"),
        ("a---b", "a-{}-{}-b"),
    ],
)
def test_names_stay_text_in_latex(text, expected):
    assert escape(text) == expected
    assert everywhere(text).as_latex().count(expected) == 5


def test_line_breaks_and_wide_characters_keep_columns_aligned():
    table = pd.DataFrame({"cell": ["a\nb", "年収", "e\u0301"], "n": [1, 20, 3000]})
    lines = Summary("Title", [], [table]).as_text().splitlines()[1:]
    assert len(lines) == 7
    assert [len(line) for line in lines[3:6]] == [78, 76, 79]
    assert {length(line) for line in lines} == {78}


def test_estimates_errors_and_limits_share_decimals():
    rows = numbers(estimate=[5.57901, 60.1], se=[0.00876, 0.2], **{"[0.025": [5.56182, 59.7]})
    assert rows == [["5.5790", "0.0088", "5.5618"], ["60.1000", "0.2000", "59.7000"]]


@pytest.mark.parametrize(
    ("estimate", "se", "expected"),
    [
        (1e9 + 0.123, 0.05, ["1000000000.123", "0.050"]),
        (123456.7, 2345.6, ["123457", "2346"]),
        (1.23e-12, 4e-13, ["1.230e-12", "4.000e-13"]),
        (2.0, 1e-17, ["2.000", "0.000"]),
        (-1e-9, 0.5, ["0.000", "0.500"]),
    ],
)
def test_digits_follow_the_error(estimate, se, expected):
    assert numbers(estimate=[estimate], se=[se]) == [expected]


def test_a_control_on_a_finer_scale_keeps_its_digits():
    rows = numbers(coef=[0.25, 0.5, 3.21e-6], se=[0.1, 0.1, 1.1e-6])
    assert rows == [["0.250", "0.100"], ["0.500", "0.100"], ["0.0000032", "0.0000011"]]


def test_small_readings_keep_their_digits_and_p_values_do_not():
    assert numbers(value=[3.7e-5], **{"P>|t|": [3.7e-5]}) == [["3.7e-05", "0.000"]]


def test_columns_without_values_are_left_out():
    assert numbers(estimate=[1e-5, 2e-5], se=[np.nan] * 2) == [["0.0000100"], ["0.0000200"]]


def test_long_rules_wrap_without_losing_a_condition(tree):
    rules, lines = tree.cells["rule"], tree.summary().as_text().splitlines()
    assert rules.str.len().max() > 120
    assert max(map(len, lines)) <= 100
    start = next(number for number, line in enumerate(lines) if line.startswith("---")) + 1
    found = []
    for line in lines[start : lines.index(lines[1], start)]:
        if line.startswith(" "):
            found[-1] += line[1:]
        else:
            found.append(line.rsplit(maxsplit=5)[0])
    assert found == list(rules)


def test_long_latex_tables_come_in_blocks_that_fit_a_page(tree):
    blocks = re.findall(r"begin{tabular\*}(.*?)end{tabular\*}", tree.summary().as_latex(), re.S)
    rows = [[line for line in block.splitlines() if line.endswith(r"\\")] for block in blocks[1:]]
    assert len(rows) > 1 and max(map(len, rows)) < 45
    assert {line.count(" & ") for block in rows for line in block} == {5}
    assert sum(not line.startswith(r"\quad") for block in rows for line in block[1:]) == 50


def test_five_thousand_cells_show_their_ends_and_csv_keeps_them_all():
    x = np.arange(15_000.0)
    res = pr.PartitionRegression(np.sin(x), x, partition=pr.EqualCount(5000)).fit()
    summary = res.summary()
    for shown in (summary.as_text(), summary.as_html(), summary.as_latex()):
        assert "... 4,960 more" in shown and shown.count("\n") < 80
    rows = [row for row in csv.reader(io.StringIO(summary.as_csv())) if len(row) == 6]
    assert [float(row[2]) for row in rows[1:]] == res.cells["estimate"].tolist()


def test_csv_guards_formulas_but_not_negative_numbers():
    summary = Summary("t", [("R-squared", "-0.003")], notes=["-3 < x <= 2", " @a", "+1"])
    assert summary.as_csv().splitlines()[1:] == [
        "R-squared,-0.003",
        "",
        "'-3 < x <= 2",
        "' @a",
        "'+1",
    ]


def test_a_polynomial_fit_shows_each_cells_slope():
    rng = np.random.default_rng(0)
    x, w = rng.random((2, 200))
    data = pd.DataFrame({"x": x, "w": w, "y": np.abs(x - 0.5) + rng.normal(0, 0.1, 200)})
    res = pr.fit("y ~ x", data, partition=pr.Edges([0.5]), degree=1)
    expected = [np.polyfit(part["x"], part["y"], 1)[0] for _, part in data.groupby(x > 0.5)]
    np.testing.assert_allclose(res.summary().tables[1]["coef"], expected)
    assert "x > 0.5: x" in res.summary().as_text()
    tables = pr.fit("y ~ x", data, degree=2, controls="w").summary().tables
    assert [table.columns[0] for table in tables] == ["cell", "slope", "control"]
    assert len(tables[1]) == 2 * len(tables[0]) and list(tables[2]["control"]) == ["w"]
