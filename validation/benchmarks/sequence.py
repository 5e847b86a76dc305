"""The stable-sequence estimator: its speed, the size of its state and its accuracy."""

import pickle

import numpy as np

import partreg as pr
from partreg.rules.dyadic import Dyadic
from partreg.sequences.sequence import StableSequence
from validation.benchmarks.harness import Line, peak_memory, race, timed, workload
from validation.designs import DESIGNS
from validation.stable_sequences import GRID, SEQUENCES, cell_means, errors


def _points(n, rng):
    x = rng.random(n)
    return x, np.sin(6 * x) + rng.normal(size=n)


def _race_bincount(work, x, y, batch, target=None):
    batches = [(x[i : i + batch], y[i : i + batch]) for i in range(0, len(x), batch)]

    def ours():
        sequence = StableSequence(4.0)
        for points in batches:
            sequence.update(*points)
        return sequence.cells

    cells = ours()
    scale = 1 / (cells.upper[0] - cells.lower[0])
    size = int(cells.upper.max() * scale) + 1

    def bincount():
        moments = np.zeros((3, size))
        for x, y in batches:
            cell = np.ceil(x * scale).astype(np.intp)
            moments += [np.bincount(cell, weights, size) for weights in (None, y, y * y)]
        return moments[:, moments[0] > 0]

    def agree(cells, moments):
        np.testing.assert_array_equal(cells.n, moments[0])
        np.testing.assert_allclose(cells.estimate, moments[1] / moments[0], atol=1e-9)

    return race(work, ours, "bincount at one level", bincount, agree, target)


@workload
def speed():
    x, y = _points(10**7, np.random.default_rng(0))
    for batch in (10**4, 10**5, 10**6):
        yield _race_bincount(f"Stable sequence, 1e7 points in batches of {batch:,}", x, y, batch, 1)
    shapes = {"sorted": np.sort(x), "tied": np.round(x, 2), "skewed": -np.log1p(-x) / 4}
    for name, x in shapes.items():
        yield _race_bincount(f"Batches of 100,000, {name} x", x, y - np.sin(6 * x), 10**5)


@workload
def one_at_a_time():
    points = np.transpose(_points(2000, np.random.default_rng(0))).tolist()

    def feed(method, predict):
        sequence = StableSequence(4.0, method)
        for x, y in points:
            sequence.update(x, y)
            if predict:
                sequence.predict(x)

    for method, predict in [("adaptive", False), ("stopping", False), ("adaptive", True)]:
        seconds, _ = timed(lambda: feed(method, predict))  # noqa: B023
        work = f"Microseconds to add one point{' and predict' * predict}, {method}, n = 2,000"
        yield Line(work, 1e6 * seconds / len(points))


@workload
def state():
    x, y = _points(10**6, np.random.default_rng(0))
    kept = []

    def feed():
        sequence = StableSequence(4.0)
        for shift in np.random.default_rng(1).random(100):
            sequence.update(x + shift, y)
        kept[:] = [sequence.level, sequence.nobs, len(pickle.dumps(sequence))]

    peak = peak_memory(feed)
    detail = f"{kept[1]:,} points; the pickle has {kept[2] / 1e6:.1f} MB"
    yield Line("Stable sequence: peak MB, with the batch", peak / 1e6, detail, most=100)


@workload
def accuracy():
    for sequence in SEQUENCES:
        default, best = errors(sequence, [1000, 10_000, 100_000], repeats=30)
        detail = "errors at n = 1e3, 1e4, 1e5: " + ", ".join(f"{error:.2g}" for error in default)
        work = f"Worst error over the best level's, {sequence.__name__}"
        yield Line(work, (default / best).max(), detail, most=1.3)


@workload
def automatic_level():
    for name, design in DESIGNS.items():
        rng, new, found = np.random.default_rng(0), design.quantile(GRID[::10]), []
        for _ in range(100):
            data = design.draw(rng)
            automatic = pr.fit("y ~ x", data, partition=Dyadic()).predict({"x": new})
            fixed = [cell_means(data.x.to_numpy(), data.y.to_numpy(), k, new) for k in range(-1, 8)]
            found.append(np.mean((np.array([automatic, *fixed]) - design.truth(new)) ** 2, axis=1))
        automatic, *fixed = np.mean(found, axis=0)
        yield Line(
            f"Dyadic(): error over the best level's, {name}", automatic / min(fixed), most=1.3
        )
