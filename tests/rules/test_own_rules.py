"""What a user's rule can declare and return, and what check_rule makes of it."""

from dataclasses import dataclass

import dask.dataframe as dd
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import partreg as pr
from partreg.core.backends.on_dask import backend
from validation.designs import curve


@dataclass(frozen=True)
class AtTheMean(pr.Rule):
    def traits(self):
        return pr.Traits(single=True, reads_y=False, from_sums=True)

    def choose(self, training):
        (total,) = training.total(lambda rows: (rows.x.sum(),))
        theorem = pr.Theorem("Theorem 1", "the curve has one step")
        cells = pr.IntervalPartition([round(total / training.n, 9)])
        return pr.Choice(cells, theorem, {2: 0.5}, ("Cut at the mean.",))


@pytest.mark.parametrize(
    "rule",
    [
        *(rule() for rule in (pr.EqualCount, pr.KSpacing, pr.KThreshold, pr.Dyadic, pr.Levels)),
        *(rule() for rule in (pr.Cubic, pr.Gessaman, pr.Voronoi, pr.Tree, pr.OptimalTree)),
        pr.Edges([0.3, 0.6]),
        pr.Cubic([0.3, 0.4], "optimal"),
        pr.KThreshold(90, weight=np.abs),
        AtTheMean(),
    ],
    ids=str,
)
def test_sound_rules_pass(rule):
    pr.check_rule(rule)


class OnALine(pr.Rule):
    def build(self, training):
        training.require_numeric(self, single=True)
        return self.cut(training)


class Unseeded(OnALine):
    def cut(self, training):
        return pr.IntervalPartition([np.random.default_rng().random()])


class Sorting(OnALine):
    def cut(self, training):
        training.x[0].sort()
        return pr.IntervalPartition([0.5])


class Peeking(OnALine):
    def cut(self, training):
        return pr.Tree(3).build(training)


class Greedy(OnALine):
    def traits(self):
        return pr.Traits(automatic=True)

    def cut(self, training):
        return pr.EqualCount(10).build(training)


class BlockByBlock(AtTheMean):
    def choose(self, training):
        middle = training.total(lambda rows: np.quantile(rows.x[:, :50], 0.5), max)
        return pr.Choice(pr.IntervalPartition([middle]))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Unseeded(), "same seed"),
        (Sorting(), "changes its arrays"),
        (Peeking(), "follows_y"),
        (Greedy(), "most_cells"),
        (BlockByBlock(), "differ on Dask"),
    ],
    ids=str,
)
def test_each_fault_is_found(rule, message):
    with pytest.raises(AssertionError, match=message):
        pr.check_rule(rule)


def test_a_rules_choice_reaches_the_results_in_memory_and_on_dask(monkeypatch):
    monkeypatch.setattr(backend.OnDask, "capacity", 100)
    rows = curve(2000)
    for data in (rows, dd.from_pandas(rows, npartitions=3)):
        fit = pr.fit("y ~ x", data, partition=AtTheMean())
        assert fit.partition.edges == pytest.approx([rows.x.mean()], abs=1e-9)
        assert fit.conditions().theorem == "Theorem 1"
        assert "Cut at the mean." in fit.summary().notes
        assert fit.size_curve["risk"].tolist() == [0.5]
    with pytest.raises(ValueError, match="takes one predictor"):
        pr.fit("y ~ x + w1", rows, partition=AtTheMean())


def test_a_subclass_that_rebuilds_gets_the_arrays_and_the_adjusted_response():
    seen = []

    class Watching(pr.EqualCount):
        def build(self, training):
            seen.append(np.corrcoef(training.adjusted_y, rows.w1)[0, 1])
            return super().build(training)

    rows = curve(2000).assign(y=lambda rows: rows.y + 50 * rows.w1)
    found, expected = (
        pr.fit("y ~ x", data, partition=rule, controls="w1")
        for data, rule in (
            (dd.from_pandas(rows, npartitions=2), Watching(4)),
            (rows, pr.EqualCount(4)),
        )
    )
    assert_frame_equal(found.cells, expected.cells)
    assert len(seen) == 1 and abs(seen[0]) < 0.5


def test_build_and_traits_may_come_from_other_classes():
    class Halving:
        def build(self, training):
            return pr.IntervalPartition([np.median(training.x)])

    class OnePredictor(pr.Rule):
        def traits(self):
            return pr.Traits(single=True)

    class Replaced(Halving, pr.EqualCount):
        pass

    class Declared(Halving, OnePredictor):
        pass

    assert len(pr.fit("y ~ x", curve(200), partition=Replaced(9)).cells) == 2
    with pytest.raises(ValueError, match="takes one predictor"):
        pr.fit("y ~ x + w1", curve(200), partition=Declared())


@pytest.mark.parametrize("cluster", [None, "g"])
def test_an_honest_tree_of_few_rows_is_the_same_on_dask(cluster):
    rows = curve(3000).assign(g=lambda rows: rows.index % 200)
    found, expected = (
        pr.fit("y ~ x + w1 + w2", data, cluster=cluster)
        for data in (dd.from_pandas(rows, npartitions=3), rows)
    )
    assert found.partition == expected.partition
    assert_frame_equal(found.cells, expected.cells)
