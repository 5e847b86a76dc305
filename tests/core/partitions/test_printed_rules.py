import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import partreg as pr


def assert_rules_select_their_rows(results, data):
    cells = results.apply(data)
    for cell, rule in results.cells.rule.items():
        code = re.sub(r"(\d{4}-\d\d-\d\d( [\d:.]+)?)", r"'\1'", rule)
        code = re.sub(r"(\d) ([xz])", r"\1 * \2", code)
        assert_array_equal(data.eval(code, engine="python"), cells == cell, err_msg=rule)


def test_an_edge_is_not_rounded_past_a_row():
    data = pd.DataFrame({"x": [1, 11 / 9, 11 / 9 + 1e-6, 2], "y": [1.0, 2, 3, 5]})
    assert_rules_select_their_rows(pr.fit("y ~ x", data, partition=pr.EqualCount(2)), data)


@pytest.mark.parametrize(
    ("formula", "rule"),
    [
        ("y ~ x", pr.EqualCount(7)),
        ("y ~ x", pr.KSpacing(300)),
        ("y ~ x", pr.Voronoi(5)),
        ("y ~ x", pr.Dyadic(3)),
        ("y ~ x", pr.Edges([1 / 3, 2 / 3])),
        ("y ~ x + z", pr.Gessaman(3)),
        ("y ~ x + z", pr.Cubic(1 / 3)),
        ("y ~ x + z", pr.Tree(leaves=12)),
        ("y ~ when", pr.EqualCount(7)),
        ("y ~ when + z", pr.Tree(leaves=6)),
    ],
)
def test_each_rule_selects_its_rows_before_and_after_saving(formula, rule):
    random = np.random.default_rng(0)
    x, z = random.integers(0, 9, (2, 2000)) / 9 + random.normal(0, 1e-7, (2, 2000))
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta((x * 9e8).astype(int), "us")
    data = pd.DataFrame({"x": x, "z": z, "when": when, "y": x + z + random.normal(size=2000)})
    results, file = pr.fit(formula, data, partition=rule), io.BytesIO()
    assert_rules_select_their_rows(results, data)
    results.save(file)
    assert pr.load(io.BytesIO(file.getvalue())).cells.rule.equals(results.cells.rule)


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e4, 1e17])
def test_a_table_has_one_notation(scale):
    data = pd.DataFrame({"x": scale * np.exp(np.linspace(-5, 8, 200)), "y": np.arange(200.0)})
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(8))
    numbers = re.findall(r"\d[\d.e+-]*", " ".join(results.cells.rule))
    assert len({"e" in number for number in numbers}) == 1
    assert_rules_select_their_rows(results, data)


@pytest.mark.parametrize("power", [-200, -31, 30, 95])
def test_edges_are_short_at_any_scale(power):
    data = pd.DataFrame({"x": np.array([1, 2, 11 / 3, 4]) * 10.0**power, "y": [1.0, 2, 3, 5]})
    results = pr.fit("y ~ x", data, partition=pr.EqualCount(2))
    assert results.cells.rule[0] == f"x <= 2.83333e{power:+d}"
