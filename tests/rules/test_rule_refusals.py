"""What the rules refuse, at the first size that they must, and how they name themselves."""

import numpy as np
import pytest

import partreg as pr
from partreg.core.data.variables import Variable
from partreg.core.support import checks
from partreg.trees import tree
from validation.training import training_set


def categories(rows, levels, d=1):
    variables = tuple(Variable(f"g{j}", "category", tuple(range(levels))) for j in range(d))
    return training_set(np.tile(np.arange(rows) % levels, (d, 1)), variables=variables)


def line(rows):
    return training_set(np.arange(rows), np.arange(rows))


@pytest.mark.parametrize(
    "build",
    [
        lambda cells: pr.KSpacing(1).build(line(cells)),
        lambda cells: pr.Edges(range(cells - 1)),
        lambda cells: pr.Gessaman(cells).build(line(50)),
        lambda cells: pr.Gessaman(50).build(line(cells)),
        lambda cells: pr.Dyadic(0).build(line(cells)),
        lambda cells: pr.Tree(max_depth=9, honest=False).build(line(cells)),
        lambda cells: pr.Levels().build(categories(50, cells - 1)),
    ],
)
def test_one_cell_beyond_the_limit_is_refused(build, monkeypatch):
    monkeypatch.setattr(checks, "MAX_CELLS", 8)
    build(8)
    with pytest.raises(ValueError, match="needs 9 cells, and the limit is 8"):
        build(9)


def test_one_level_beyond_a_trees_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tree, "MAX_LEVELS", 8)
    pr.Tree(2).build(categories(20, 8))
    mixed = training_set(np.zeros((2, 9)), variables=(Variable("x"), *categories(9, 9).variables))
    with pytest.raises(ValueError, match="'g0' has 9 levels"):
        pr.Tree(2).build(mixed)


def test_levels_need_categories_whose_combinations_can_be_numbered():
    with pytest.raises(ValueError, match=r"Write C\(x1\)"):
        pr.Levels().build(line(5))
    assert pr.Levels().build(categories(4, 2, d=62)).n_cells == 3
    with pytest.raises(ValueError, match="combinations; use Tree"):
        pr.Levels().build(categories(4, 2, d=63))


@pytest.mark.parametrize(
    "rule", [pr.Edges([1]), pr.EqualCount(), pr.KSpacing(), pr.Cubic(), pr.Dyadic(), pr.Voronoi()]
)
def test_rules_for_numbers_refuse_categories(rule):
    with pytest.raises(ValueError, match="'g0' is categorical"):
        rule.build(categories(20, 3))


def test_a_rule_prints_only_the_options_that_were_changed():
    class Mine(pr.Rule):
        build = None

    rules = [pr.Tree(), pr.Tree(4, honest=False), pr.KThreshold(weight=np.exp), Mine()]
    expected = ["Tree()", "Tree(leaves=4, honest=False)", "KThreshold(weight=exp)", "Mine"]
    assert list(map(str, rules)) == expected
    assert not Mine().follows_y


def test_an_optimal_tree_checks_the_options_of_any_tree():
    with pytest.raises(ValueError, match="leaves must be at least 1"):
        pr.OptimalTree(0)
