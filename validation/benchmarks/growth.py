"""How time and memory grow with the rows, for two predictors at an automatic size."""

from functools import partial

import numpy as np
import pandas as pd

import partreg as pr
from validation.benchmarks.harness import Line, peak_memory, timed, workload


def surface(rows, levels=0):
    """Return a smooth surface with noise, and with the effects of some firms if there are any."""
    rng = np.random.default_rng(0)
    x, z = rng.random((2, rows))
    y = np.sin(6 * x) + 4 * (z - 0.5) ** 2 + x * z + rng.normal(0, 0.5, rows)
    data = pd.DataFrame({"x": x, "z": z, "y": y})
    if levels:
        data["firm"] = rng.integers(0, levels, rows)
        data["y"] += rng.normal(size=levels)[data.firm]
    return data


def with_band(data, **options):
    results = pr.fit("y ~ x + z", data, **options)
    assert results.cells.se.notna().all() and results.conf_band().lower.notna().any()


def tenfold(work, make, **options):
    small, large = make(100_000), make(1_000_000)
    calls = [partial(with_band, data, **options) for data in (small, large)]
    times, peaks = [timed(call)[0] for call in calls], [peak_memory(call) for call in calls]
    detail = f"{times[0]:.3g} s to {times[1]:.3g} s"
    yield Line(f"{work}: time, 1e6 rows over 1e5", times[1] / times[0], detail, most=15)
    detail = f"{peaks[0] / 1e6:.0f} MB to {peaks[1] / 1e6:.0f} MB"
    yield Line("  peak memory, 1e6 rows over 1e5", peaks[1] / peaks[0], detail, most=11)
    yield Line("  peak memory over the columns used, 1e6 rows", peaks[1] / (8 * large.size))


@workload
def hac_band():
    yield from tenfold("A HAC band", surface, cov_type="HAC")


@workload
def many_levels():
    yield from tenfold("n / 5 absorbed levels", lambda n: surface(n, n // 5), absorb="firm")
    data = surface(3_000_000, 750_000)
    peak = peak_memory(partial(with_band, data, absorb="firm"))
    work = "3e6 rows with 750,000 levels: peak memory over the columns used"
    yield Line(work, peak / (8 * data.size), f"{peak / 1e6:.0f} MB")
