"""k-means cells: speed, clustering risk, memory, growth and the automatic size."""

import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import partreg as pr
from validation.benchmarks.harness import Line, peak_memory, race, timed, workload
from validation.clouds import CLOUDS
from validation.designs import DESIGNS


def frame(x, y):
    return pd.DataFrame({"y": y, **{f"x{axis}": values for axis, values in enumerate(x)}})


def sample(shape, d, n):
    rng = np.random.default_rng(0)
    x = CLOUDS[shape](rng, d, n)
    return frame(x, np.sin(6 * x).sum(axis=0) + rng.normal(size=n))


def fit(data, *arguments, **options):
    """Go from the formula to the cells' standard errors, and return the results."""
    formula = f"y ~ {' + '.join(data.columns[1:])}"
    results = pr.fit(formula, data, partition=pr.Voronoi(*arguments, **options))
    assert len(results.bse) == results.partition.n_cells
    return results


def points_of(data):
    return np.ascontiguousarray(data.iloc[:, 1:])


def risk(points, centers):
    return np.mean(KDTree(centers).query(points)[0] ** 2)


def compare(work, data, cells, effort, peer_name, peer, speed=None, most_risk=None):
    """``peer(points, cells)`` returns its time and its centres."""
    points = points_of(data)
    our_time, results = timed(lambda: fit(data, cells, standardize=False, effort=effort))
    peer_time, centers = peer(points, cells)
    detail = f"partreg {our_time:.3g} s, {peer_name} {peer_time:.3g} s"
    yield Line(work, peer_time / our_time, detail, least=speed)
    ratio = risk(points, results.partition.centers) / risk(points, centers)
    yield Line(f"  risk over that of {peer_name}", ratio, f"{ratio - 1:+.2%}", most=most_risk)


def scikit_learn(points, cells):
    from sklearn.cluster import KMeans

    model = KMeans(cells, random_state=0)
    model.fit(points[: 2 * cells])  # A full run takes too long to repeat.
    start = time.perf_counter()
    model.fit(points)
    return time.perf_counter() - start, model.cluster_centers_


def faiss_kmeans(points, cells):
    import faiss

    def cluster():
        model, narrow = faiss.Kmeans(points.shape[1], cells), points.astype(np.float32)
        model.train(narrow)
        model.assign(narrow)
        return model.centroids

    return timed(cluster)


@workload
def kmeans():
    work, data = "k-means, 1e6 x 4 uniform, 100 centres", sample("uniform", 4, 10**6)
    yield from compare(work, data, 100, "medium", "scikit-learn", scikit_learn, 10, 1.005)


@workload
def low_effort():
    work, data = "k-means, 1e6 x 4 uniform, 100 centres, low effort", sample("uniform", 4, 10**6)
    yield from compare(work, data, 100, "low", "faiss", faiss_kmeans, 2, 1)


@workload
def other_data():
    for shape, d, n, cells in [
        ("uniform", 2, 1000, 10),
        ("clustered", 5, 200_000, 60),
        ("heavy-tailed", 3, 200_000, 50),
        ("tied", 3, 200_000, 40),
        ("uniform", 20, 100_000, 50),
        ("uniform", 2, 100_000, 2000),
    ]:
        work, data = f"k-means, {n:,} x {d} {shape}, {cells} centres", sample(shape, d, n)
        yield from compare(work, data, cells, "medium", "scikit-learn", scikit_learn, None, 1.005)


@workload
def exact():
    from ckmeans import ckmeans

    def agree(results, groups):
        assert results.cells["n"].tolist() == [len(group) for group in groups]

    for shape in ("uniform", "heavy-tailed"):
        data = sample(shape, 1, 10**6)
        ours, peer = partial(fit, data, 50), partial(ckmeans, data["x0"].to_numpy(), 50)
        yield race(f"Exact 1-D k-means, 1e6 {shape}, 50 centres", ours, "ckmeans", peer, agree, 2)


@workload
def growth():
    for d, cells in [(1, 50), (2, 100), (4, 100)]:
        times, peaks = [], []
        for n in (10**6, 10**7):
            data = sample("uniform", d, n)
            times.append(timed(partial(fit, data, cells), budget=0.5)[0])
            peaks.append(peak_memory(partial(fit, data, cells)))
        work, detail = f"Voronoi, d = {d}", f"{times[0]:.3g} s, then {times[1]:.3g} s"
        yield Line(f"{work}: peak memory over columns, 1e6", peaks[0] / (8e6 * (d + 1)), most=3)
        yield Line(f"{work}: time at 1e7 over 1e6", times[1] / times[0], detail, most=15)
        yield Line(f"{work}: memory at 1e7 over 1e6", peaks[1] / peaks[0], most=11)
    peak = peak_memory(partial(fit, sample("uniform", 2, 10**6), 300))
    yield Line("Voronoi, d = 2, searching every row: peak over columns", peak / 24e6, most=3)


@workload
def automatic_time():
    for d in (1, 2, 4):
        seconds, results = timed(partial(fit, sample("uniform", d, 10**6)), budget=0.1)
        detail = f"{results.partition.n_cells:,} cells"
        yield Line(f"Voronoi, automatic size, 1e6 x {d}: seconds", seconds, detail)


def error_ratio(draw, truth, noise, n, replications):
    """Return the automatic size's mean integrated squared error over the best fixed size's."""
    rng = np.random.default_rng(0)
    sizes = [None, *np.unique(np.geomspace(2, n / 5, 20).round().astype(int))]
    errors = np.zeros(len(sizes))
    for _ in range(replications):
        x, new = np.split(draw(rng, n + 4000), [n], axis=1)
        data = frame(x, truth(x) + noise(x) * rng.normal(size=n))
        for i, cells in enumerate(sizes):
            estimate = fit(data, cells).predict(frame(new, 0.0))
            errors[i] += np.mean((estimate - truth(new)) ** 2)
    return errors[0] / errors[1:].min()


@workload
def automatic_accuracy():
    for name, design in DESIGNS.items():
        ratio = error_ratio(
            lambda rng, n, design=design: design.quantile(rng.random((1, n))),
            lambda x, design=design: design.truth(x[0]),
            lambda x, design=design: design.noise(x[0]),
            design.n,
            replications=60,
        )
        yield Line(f"Voronoi, automatic over best ISE: {name}", ratio, most=1.3)
    for shape, d, n, curve in [
        ("uniform", 2, 500, lambda x: np.sin(6 * x)),
        ("uniform", 4, 3000, lambda x: np.sin(6 * x)),
        ("heavy-tailed", 2, 3000, np.arcsinh),
        ("clustered", 3, 3000, np.arcsinh),
        ("tied", 2, 3000, np.arcsinh),
    ]:
        ratio = error_ratio(
            lambda rng, n, shape=shape, d=d: CLOUDS[shape](rng, d, n),
            lambda x, curve=curve: curve(x).sum(axis=0),
            lambda x: 1.0,
            n,
            replications=12,
        )
        yield Line(f"Voronoi, automatic over best ISE: {n} x {d} {shape}", ratio, most=1.3)
