"""Calls from R on both routes, beside the same call from Python and beside R's own tools."""

from pathlib import Path

import numpy as np
import pandas as pd

import partreg as pr
from validation.benchmarks.calling_r import ROUTES, in_r
from validation.benchmarks.harness import Line, timed, workload

SCRIPT = Path(__file__).with_suffix(".R")
ROWS = 1_000_000


def frame(rows=ROWS):
    """The Curve workload in x and y, and the Friedman one in x1 to x8 and f."""
    rng = np.random.default_rng(0)
    x, w, u = rng.random(rows), rng.normal(size=(3, rows)), rng.random((8, rows))
    signal = 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]
    return pd.DataFrame(
        {
            "x": x,
            "y": np.sin(6 * x) + 0.3 * w.sum(axis=0) + rng.normal(size=rows),
            "f": signal + rng.normal(size=rows),
            "gappy": np.where(rng.random(rows) < 0.05, np.nan, x),
            "firm": rng.integers(0, 1000, rows).astype(float),
            **{f"w{j + 1}": column for j, column in enumerate(w)},
            **{f"x{j + 1}": column for j, column in enumerate(u)},
        }
    )


@workload
def overhead():
    data, fifty = frame(), pr.EqualCount(50)
    fitted = pr.fit("y ~ x", data, partition=fifty)
    friedman = "f ~ " + " + ".join(f"x{j}" for j in range(1, 9))

    def estimates(formula, partition=fifty, **options):
        return lambda: pr.fit(formula, data, partition=partition, **options).cells["estimate"]

    jobs = {
        "cells": estimates("y ~ x"),
        "missing": estimates("y ~ gappy"),
        "controls": estimates("y ~ x", controls="w1 + w2 + w3", cluster="firm"),
        "weight": estimates("y ~ x", pr.KThreshold(40_000, lambda y: 1 + abs(y))),
        "tree": estimates(friedman, pr.Tree(leaves=64)),
        "predict": lambda: fitted.predict(data),
    }
    ours = {name: timed(job) for name, job in jobs.items()}
    for route in ROUTES:
        for name, (seconds, answer) in in_r(SCRIPT, data, jobs, route).set_index("job").iterrows():
            python_seconds, values = ours[name]
            np.testing.assert_allclose(answer, np.abs(values).mean(), rtol=1e-10)
            detail = f"R {seconds:.3g} s, Python {python_seconds:.3g} s"
            work = f"Seconds more from R by {route}, 1e6 rows: {name}"
            yield Line(work, seconds - python_seconds, detail, most=0.1)


@workload
def peers():
    races = [
        ("50 equal-count cells with errors", "cells", "tapply", 1e-10, 1),
        ("tree of depth 6", "deep", "rpart", 1e-10, 4),
        ("100 centres in 4 dimensions", "centres", "kmeans", 0.005, 4),
    ]
    found = in_r(SCRIPT, frame(), [name for race in races for name in race[1:3]]).set_index("job")
    for work, job, peer, tolerance, target in races:
        (seconds, answer), (peer_seconds, peer_answer) = found.loc[job], found.loc[peer]
        assert answer <= peer_answer * (1 + tolerance)
        assert peer == "kmeans" or answer >= peer_answer * (1 - tolerance)
        detail = f"partreg {seconds:.3g} s, {peer} {peer_seconds:.3g} s"
        yield Line(f"From R, 1e6 rows, {work}", peer_seconds / seconds, detail, least=target)
