"""Rows on Dask may come in another order in each pass."""

from dataclasses import dataclass, field

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import partreg as pr
from validation.designs import curve


@dataclass(frozen=True)
class Watched(pr.Rule):
    """One cell, and a record of the responses that chose it."""

    seen: list = field(default_factory=list, repr=False)
    follows_y = True

    def build(self, training):
        self.seen[:] = training.y
        return pr.IntervalPartition([])


def unsteady(frame, change):
    """Four blocks, which ``change`` alters anew whenever one is read, so it has no seed."""
    return dd.from_map(
        lambda block: change(frame.iloc[block::4], np.random.default_rng()),
        range(4),
        meta=frame[:0],
    )


def reordered(frame):
    return unsteady(frame, lambda block, rng: block.iloc[rng.permutation(len(block))])


def merged(frame):
    keys = pd.DataFrame({"key": range(50), "unused": 0})
    left = dd.from_pandas(frame.assign(key=frame.index % 50), npartitions=6)
    return left.merge(dd.from_pandas(keys, npartitions=3), on="key", broadcast=False)


@pytest.mark.parametrize("source", [reordered, merged])
def test_one_seed_gives_one_tree(source):
    first, *others = (pr.fit("y ~ x + w1 + w2", source(curve(3000))) for _ in range(3))
    assert len(first.cells) > 2
    for fit in others:
        assert fit.partition == first.partition
        assert_frame_equal(fit.cells, first.cells)


@pytest.mark.parametrize("source", [reordered, merged])
@pytest.mark.parametrize("decimals", [0, 9])
def test_the_halves_are_disjoint(source, decimals):
    rows, rule = curve(3000).round(decimals), Watched()
    fit = pr.fit("y ~ x", source(rows), partition=rule)
    assert fit.nobs + len(rule.seen) == 3000
    assert 1400 < fit.nobs < 1600
    assert fit.params.iloc[0] * fit.nobs + sum(rule.seen) == pytest.approx(rows.y.sum())


def test_rows_that_change_are_refused():
    changing = unsteady(curve(3000), lambda block, rng: block.sample(700, random_state=rng))
    with pytest.raises(ValueError, match="different rows in two passes"):
        pr.fit("y ~ x", changing, partition=pr.Tree())
