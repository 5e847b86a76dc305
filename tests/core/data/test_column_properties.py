"""Neither how a column is stored, nor which rows come with a row, changes an answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import partreg as pr
from partreg.sklearn import PartitionRegressor, PartitionTransformer

ROWS = 60
WIDTHS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
WIDTHS += ["float32", "float64"]
FRAMES = {
    "numpy": lambda table: table.to_pandas(),
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "arrow-backed": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
    "dict": lambda table: table.to_pydict(),
    "dask": lambda table: dd.from_pandas(table.to_pandas(types_mapper=pd.ArrowDtype), 3),
}
ROW_WISE = ["w + I(w**2)", "I(g - w)", "np.log1p(w)", "I(w > 60)", "w:g", "C(g, Treatment(2))"]
ROW_WISE += ["np.where(w > 60, w * w, -g)", "I(w.isin([3, 50]) + (g > 1))", "I(w**12 / 1e24)"]
LEARNING = ["I(w - w.mean())", "scale(w * w)", "bs(w, df=4)", "poly(w, 2)", "pd.qcut(w, 3)"]
widths = st.fixed_dictionaries(dict.fromkeys("xwgy", st.sampled_from(WIDTHS)))
quick = settings(max_examples=12)


def make_table(seed, gaps):
    random = np.random.default_rng(seed)
    x, w, y = random.integers(0, 128, (3, ROWS))
    absent = gaps & (np.arange(ROWS) % 11 == 0)
    columns = {"x": x, "w": pa.array(w, mask=absent), "g": np.arange(ROWS) % 3, "y": y}
    return pa.table(columns).cast(pa.schema(dict.fromkeys(columns, pa.float64())))


def stored(table, types, frame):
    return FRAMES[frame](table.cast(pa.schema({n: types[n] for n in table.column_names})))


def fit(data, controls):
    return pr.fit("y ~ I(x * x)", data, partition=pr.EqualCount(3), controls=controls)


def predicted(results, new):
    found = results.predict(new)
    return np.asarray(found.compute() if isinstance(found, dd.Series) else found)


@pytest.mark.parametrize("frame", FRAMES)
@quick
@given(st.integers(0, 99), st.booleans(), widths, st.data())
def test_storage_type_never_changes_the_answer(frame, seed, gaps, types, data):
    controls = data.draw(st.sampled_from(ROW_WISE + LEARNING * (frame != "dask")))
    table = make_table(seed, gaps)
    plain, other = table.to_pandas(), stored(table, types, frame)
    expected, found = fit(plain, controls), fit(other, controls)
    assert found.nobs == expected.nobs
    assert_allclose(found.params, expected.params, rtol=1e-7, atol=1e-9)
    assert_allclose(found.bse, expected.bse, rtol=1e-7)
    for results, new in ((found, plain), (expected, other)):
        assert_allclose(predicted(results, new), expected.predict(plain), rtol=1e-7)


@pytest.mark.parametrize("frame", FRAMES)
@quick
@given(
    st.booleans(),
    widths,
    st.sampled_from(ROW_WISE + LEARNING),
    st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=5),
)
def test_a_prediction_does_not_depend_on_the_other_rows(frame, gaps, types, controls, rows):
    table = make_table(0, gaps)
    results = fit(table, controls)
    found = predicted(results, stored(table.take(rows), types, frame))
    assert_allclose(found, results.predict(table)[rows], rtol=1e-9)


@pytest.mark.parametrize("frame", sorted(set(FRAMES) - {"dask"}))
@quick
@given(widths, st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=5))
def test_both_hold_for_the_scikit_learn_estimators(frame, types, rows):
    table = make_table(0, False)
    X, y = table.select(["x", "w"]), table["y"].to_numpy()
    for estimator, method in (
        (PartitionRegressor(pr.Gessaman(2), degree=1), "predict"),
        (PartitionTransformer(pr.Gessaman(2)), "transform"),
    ):
        expected = getattr(estimator.fit(X.to_pandas(), y), method)(X.to_pandas())
        estimator.fit(stored(X, types, frame), y.astype(types["y"]))
        found = getattr(estimator, method)(stored(X.take(rows), types, frame))
        assert_allclose(found, expected[rows], rtol=1e-9)
