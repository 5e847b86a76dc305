import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partreg.sequences.sequence import StableSequence

pytestmark = pytest.mark.filterwarnings("ignore:the stopping method has stalled")
METHODS = ["adaptive", "stopping"]
GRID = np.linspace(-0.2, 1.2, 57)

values = st.one_of(st.floats(-5, 5), st.floats(-1e100, 1e100), st.integers(-2, 2))
streams = st.lists(st.tuples(values, st.floats(-2, 2)), min_size=2, max_size=60).map(
    lambda points: np.array(points).T
)


def wave(n, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, np.sin(2 * np.pi * x) + rng.uniform(-noise, noise, n)


def assert_identical(first, second):
    np.testing.assert_equal(first.state(), second.state())
    pd.testing.assert_frame_equal(first.cells, second.cells, check_exact=True)


@given(streams, st.lists(st.integers(0, 60)), st.sampled_from(METHODS), st.integers(2, 40))
def test_batches_and_questions_between_them_change_no_bit(stream, cuts, method, max_cells):
    whole, pieces = (StableSequence(1.0, method, max_cells=max_cells) for _ in range(2))
    for x, y in np.split(stream, sorted(cuts), axis=1):
        if pieces.update(x, y).nobs:
            pieces.predict(x)
    assert_identical(whole.update(*stream), pieces)


@pytest.mark.parametrize("method", METHODS)
def test_single_points_equal_one_batch(method):
    x, y = wave(3000)
    whole, single = (StableSequence(4.1, method, max_cells=500) for _ in range(2))
    for point in zip(x, y, strict=True):
        single.update(*point)
    assert_identical(whole.update(x, y), single)


@given(streams, st.integers(0, 60), st.integers(2, 40))
def test_merging_equals_one_stream_in_any_order(stream, cut, max_cells):
    def fed(points):
        return StableSequence(100.0, max_cells=max_cells).update(*points)

    first, second = fed(stream[:, :cut]), fed(stream[:, cut:])
    before = first.state()
    expected = fed(stream).diagnostics().drop(columns="chosen")
    for other in (first.merge(second), second.merge(first), fed(stream[:, ::-1])):
        assert other.nobs == stream.shape[1]
        found = other.diagnostics().drop(columns="chosen")
        pd.testing.assert_frame_equal(found, expected, atol=1e-12)
    np.testing.assert_equal(first.state(), before)


def test_a_merged_sequence_carries_on():
    x, y = wave(9000)
    first, second, whole = (StableSequence.lipschitz(7.0, max_cells=300) for _ in range(3))
    merged = first.update(x[:100], y[:100]).merge(second.update(x[100:5000], y[100:5000]))
    pd.testing.assert_frame_equal(merged.update(x[5000:], y[5000:]).cells, whole.update(x, y).cells)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (StableSequence(2.0), "variation"),
        (StableSequence(1.0, max_cells=9), "max_cells"),
        (StableSequence(1.0, "stopping"), "stopping"),
    ],
)
def test_unlike_sequences_do_not_merge(other, message):
    with pytest.raises(ValueError, match=message):
        StableSequence(1.0).merge(other)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "restore",
    [
        lambda sequence: StableSequence.from_state(sequence.state()),
        lambda sequence: pickle.loads(pickle.dumps(sequence)),
        copy.copy,
    ],
)
def test_a_restored_sequence_carries_on_exactly(method, restore):
    x, y = wave(2000)
    original = StableSequence.lipschitz(7.0, method=method, max_cells=100, empty="nan")
    restored = restore(original.update(np.append(x[:130], np.nan), y[:131]))
    assert all(isinstance(v, np.ndarray | int | float | str) for v in original.state().values())
    assert_identical(original.update(x, y), restored.update(x, y))
    assert (restored.nobs, restored.dropped, restored.variation) == (2130, 1, original.variation)


def test_restoring_needs_the_function_and_sound_cells():
    state = StableSequence(lambda i: i).update(*wave(50)).state()
    with pytest.raises(ValueError, match="variation="):
        StableSequence.from_state(state)
    assert StableSequence.from_state(state, lambda i: i).nobs == 50
    with pytest.raises(ValueError, match="cells must"):
        StableSequence.from_state({**state, "cells": state["cells"][:, :3]}, 1.0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0.1, 0.2], [1.0], "2 and 1"),
        ([0.1, np.inf], [1.0, 2.0], "x is infinite"),
        ([0.1, 0.2], [1.0, -np.inf], "y is infinite"),
        ([0.1, 0.2], [1.0, None], "y is missing in 1"),
        ([0.1, "1,5"], [1.0, 2.0], "'x' must hold numbers"),
        (np.ones((2, 2)), [1.0, 2.0], "x must be one column"),
        (pd.date_range("2020", periods=2), [1.0, 2.0], "'x' must hold numbers"),
    ],
)
def test_a_refused_batch_changes_nothing(method, x, y, message):
    sequence = StableSequence(4.1, method, missing="raise").update(*wave(50))
    before = copy.copy(sequence)
    with pytest.raises((ValueError, TypeError), match=message):
        sequence.update(x, y)
    assert_identical(sequence, before)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: StableSequence(0), "variation"),
        (lambda: StableSequence("4"), "number or a function"),
        (lambda: StableSequence(lambda i: 1 / i), "must not decrease"),
        (lambda: StableSequence(lambda i: np.nan), r"variation\(1\)"),
        (lambda: StableSequence(1, "paper"), "method"),
        (lambda: StableSequence(1, max_cells=10**9), "max_cells"),
        (lambda: StableSequence.monotone(-1), "bound"),
        (lambda: StableSequence.lipschitz(np.inf), "constant"),
        (lambda: StableSequence(1).update([], []).predict(0.5), "no points"),
    ],
)
def test_errors_name_the_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_the_constructors_give_the_papers_bounds():
    assert StableSequence.monotone(1.5).variation == 3
    assert StableSequence.lipschitz(2, epsilon=0.5).variation(3) == 12.5


@pytest.mark.parametrize(
    "convert",
    [list, pl.Series, pa.array, lambda v: pd.Series(v, dtype="Float64"), lambda v: v[:, None]],
)
def test_every_kind_of_column(convert):
    x, y = wave(200)
    found = StableSequence(4.1).update(convert(x), convert(y))
    expected = StableSequence(4.1).update(x, y)
    assert_identical(found, expected)
    np.testing.assert_array_equal(found.predict(convert(x)), expected.predict(x))


@pytest.mark.parametrize("method", METHODS)
def test_the_callers_arrays_are_neither_changed_nor_kept(method):
    x, y = wave(200)
    sequence = StableSequence(4.1, method).update(x, y)
    x[:] = y[:] = 0
    assert_identical(sequence, StableSequence(4.1, method).update(*wave(200)))


@pytest.mark.parametrize("power", [-400, -30, 20, 400])
@pytest.mark.parametrize("bound", ["number", "lipschitz"])
def test_x_in_any_unit(power, bound):
    x, y = wave(5000)
    x, unit = x - 0.5, 2.0**power
    plain = StableSequence(4.1).update(x, y)
    scaled = StableSequence(4.1) if bound == "number" else StableSequence.lipschitz(7 / unit)
    assert scaled.update(x * unit, y).level == plain.level - power
    np.testing.assert_allclose(scaled.predict(GRID * unit), plain.predict(GRID))


def test_offsets_and_the_unit_of_y():
    x, y = wave(5000)
    plain = StableSequence(4.1).update(x, y).cells[["n", "estimate", "sd"]]
    moved = StableSequence(4.1).update(x + 1e9, y + 1e9).cells[plain.columns]
    np.testing.assert_allclose(moved - [0, 1e9, 0], plain, atol=1e-5)
    scaled = StableSequence(4.1e-9).update(x, y * 1e-9).cells[plain.columns]
    np.testing.assert_allclose(scaled * [1, 1e9, 1e9], plain)


def test_a_far_outlier_costs_no_resolution():
    x, y = wave(20_000)
    plain = StableSequence(4.1, max_cells=1000).update(x, y)
    spoilt = StableSequence(4.1, max_cells=1000).update(1e100, 0.0).update(x, y)
    np.testing.assert_allclose(spoilt.predict(GRID), plain.predict(GRID))


def test_degenerate_data_gets_one_cell():
    assert StableSequence(1).update(5, 2).cells.rule.tolist() == ["0 < x <= 8"]
    assert StableSequence(1).update([0, -0.0, 0], [1, 2, 6]).predict([-9, 9]).tolist() == [3, 3]
    assert len(StableSequence(1).update(wave(500)[0], np.full(500, 0.1)).cells) == 1


@pytest.mark.parametrize(
    ("empty", "expected"), [("nearest", [1, 1, 5, 5]), ("zero", [0] * 4), ("nan", [np.nan] * 4)]
)
def test_empty_cells(empty, expected):
    sequence = StableSequence(9, empty=empty).update([1, 1, 2, 2, 7, 7], [0, 0, 1, 1, 5, 5])
    assert sequence.cells.upper.tolist() == [1, 2, 7]
    np.testing.assert_array_equal(sequence.predict([2.1, 3.9, 4.1, 99]), expected)
    np.testing.assert_array_equal(sequence.predict([1.5, np.nan, np.inf]), [1, np.nan, np.nan])


def test_the_level_is_the_best_that_the_bound_admits():
    x, y = wave(4000)
    tight, loose = (StableSequence(bound).update(x, y) for bound in (0.92, 4.1))
    table = tight.diagnostics()
    assert tight.level == table.loss[table.admissible].idxmin() == table.chosen.idxmax()
    assert table.variation[tight.level] == pytest.approx(tight.cells.estimate.diff().abs().sum())
    assert table.variation[tight.level] < 3.68 <= table.variation[tight.level + 1]
    assert loose.level == table.loss.idxmin() > tight.level
    assert f"the data prefer level {loose.level}" in tight.summary().notes[0]
    assert "not the data" not in str(loose.summary())


def test_the_state_is_bounded():
    sequence = StableSequence(4.1, max_cells=1000).update(*wave(200_000, noise=0))
    assert sequence.level == 9
    assert "cap on cells" in str(sequence.summary())
    assert len(pickle.dumps(sequence)) < 50_000


def test_stalling_is_reported():
    x, y = wave(5000)
    sequence = StableSequence(4.1, "stopping").update(x[:5], y[:5])
    assert not sequence.stalled
    with pytest.warns(UserWarning, match="stalled"):
        sequence.update(x[5:], y[5:]).predict(0.5)
    table = sequence.diagnostics()
    assert sequence.stalled
    assert f"first {sequence.stopping_times[-1]} of 5,000" in sequence.summary().notes[0]
    assert sequence.cells.n.sum() == sequence.stopping_times[-1]
    assert table.stopping_time.dropna().tolist() == sequence.stopping_times[1:].tolist()
    assert not table.admissible[sequence.level + 1]


def test_the_papers_level_0_is_the_whole_line():
    sequence = StableSequence(1.0, "stopping").update([0.7, 0.2, 0.9], [10, 10, 10])
    assert sequence.stopping_times.tolist() == [1]
    assert sequence.predict([-5, 5]).tolist() == [10, 10]
    assert sequence.cells.rule.tolist() == ["all"]


def test_atoms_keep_the_papers_estimator_going_past_the_finest_level():
    x, y = np.tile([0.3, 1.0], 750), wave(1500)[1]
    sequence = StableSequence(5.0, "stopping").update(x, y)
    assert sequence.stopping_times.tolist() == list(range(1, 1501))
    np.testing.assert_allclose(sequence.predict([0.3, 1, 0.5]), [y[::2].mean(), y[1::2].mean(), 0])
    assert sequence.diagnostics().variation[1500] == pytest.approx(
        2 * sequence.cells.estimate.abs().sum()
    )


@pytest.mark.parametrize("method", METHODS)
def test_discrepancy_is_the_largest_over_all_intervals(method):
    (x1, y1), (x2, y2) = wave(30), wave(45, seed=1)
    x2, y2 = np.round(x2, 1), y2 + 1
    found = StableSequence(4.1, method).update(x1, y1).discrepancy((x2, y2))
    ends, centre = [-1, *x1, *x2], np.append(y1, y2).mean()
    pairs = {"frequency": (1, 1), "response": (y1, y2)}
    for name, (v1, v2) in {**pairs, "centred_response": (y1 - centre, y2 - centre)}.items():

        def change(a, b, v1=v1, v2=v2):
            return np.mean(v2 * ((a < x2) & (x2 <= b))) - np.mean(v1 * ((a < x1) & (x1 <= b)))

        row = found.loc[name]
        largest = max(abs(change(a, b)) for a in ends for b in ends)
        assert row.discrepancy == pytest.approx(largest)
        assert row.change == pytest.approx(change(row.lower, row.upper))
