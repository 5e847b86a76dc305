"""A jump beside rdrobust, and a decile sort beside polars."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose

import partreg as pr
from validation.benchmarks.harness import race, workload
from validation.peers import rdrobust


@workload
def jump(n=1_000_000):
    generator = np.random.default_rng(0)
    x = generator.uniform(-1, 1, n)
    data = pd.DataFrame({"x": x, "y": np.sin(3 * x) + (x >= 0) + generator.normal(size=n)})

    def agree(ours, theirs):
        assert_allclose(ours.bandwidth[0], theirs.bandwidth, rtol=0.05)
        assert_allclose(ours.estimate[0], theirs.estimate, atol=0.2 * theirs.se)

    yield race(
        "Fit and jump, automatic bandwidths, 1e6 rows",
        lambda: pr.fit("y ~ x", data, partition=pr.EqualCount(breaks=[0])).jump(),
        "rdrobust",
        lambda: rdrobust(data.y, data.x),
        agree,
        10,
    )


def _polars_deciles(frame):
    rank, rows = pl.col("size").rank("ordinal").over("month"), pl.len().over("month")
    cells = frame.with_columns(cell=(rank - 1) * 10 // rows)
    means = cells.group_by("month", "cell").agg(pl.col("ret").mean())
    return means.group_by("cell").agg(pl.col("ret").mean()).sort("cell")["ret"].to_numpy()


@workload
def deciles(firms=5000):
    generator, month = np.random.default_rng(0), np.arange(600).repeat(firms)
    columns = {
        "size": generator.lognormal(size=len(month)),
        "ret": generator.normal(size=len(month)),
    }
    by_month = pd.DataFrame({"month": month, **columns})
    by_firm = by_month.assign(month=np.tile(np.arange(600), firms))
    rule = pr.EqualCount(10, within="month")
    for order, data in (("month", by_month), ("firm", by_firm)):
        frame = pl.DataFrame({name: column.to_numpy() for name, column in data.items()})
        yield race(
            f"Deciles within 600 periods, 3e6 rows in order of {order}",
            lambda data=data: pr.fit("ret ~ size", data, partition=rule).cells.estimate,
            "polars",
            lambda frame=frame: _polars_deciles(frame),
            lambda ours, theirs: assert_allclose(ours, theirs, atol=1e-10),
            2,
        )
