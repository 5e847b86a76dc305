"""Where the rows say less than their number suggests."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import partreg as pr
from validation.designs import curve


def test_a_quantile_beyond_a_cells_rows_has_no_error():
    model = pr.PartitionRegression(
        np.arange(119) % 17, np.arange(119), partition=pr.Edges([18]), quantile=0.9
    )
    assert model.fit().bse.isna().tolist() == [True, False]


def test_hac_errors_have_the_freedom_of_their_periods():
    data = curve(600).assign(t=np.arange(600) % 12)
    options = {"partition": pr.EqualCount(3), "cov_type": "HAC", "time": "t"}
    assert_allclose(pr.fit("y ~ x", data, maxlags=0, **options).df_params, 11)
    assert_allclose(pr.fit("y ~ x", data, maxlags=1, **options).df_params, 11 / 1.5)


def test_a_negative_two_way_variance_is_flagged():
    row, column = np.indices((4, 4)).reshape(2, -1)
    board = pd.DataFrame({"y": (row + column) % 2, "x": 0.0, "row": row, "column": column})
    results = pr.fit("y ~ x", board, cluster=["row", "column"])
    assert results.cells.se.isna().all()
    assert_array_equal(results.diagnostics()["flags"], ["no standard error"])


def test_a_trees_intervals_cover_a_hump():
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        x, new = rng.random((2000, 2)), rng.random((50, 2))
        y, truth = (np.sin(3 * z[:, 0]) + z[:, 1] ** 2 for z in (x, new))
        results = pr.PartitionRegression(y + rng.normal(0, 0.5, 2000), x, partition=pr.Tree()).fit()
        lower, upper = results.get_prediction(new).conf_int().T
        covered.append((lower <= truth) & (truth <= upper))
    assert 0.92 < np.mean(covered) < 0.98
