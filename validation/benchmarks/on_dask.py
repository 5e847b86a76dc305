"""200 million rows of Parquet on two workers, beside Dask's own quantile and groupby."""

import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import partreg as pr
from validation.benchmarks.harness import Line, workload

ROWS, FILES, CELLS = 200_000_000, 100, 50


def write_file(folder, number, rows):
    rng = np.random.default_rng(number)
    x = rng.random(rows)
    frame = pd.DataFrame({"x": x, "y": np.sin(6 * x) + rng.normal(size=rows)})
    frame.to_parquet(Path(folder) / f"{number:03}.parquet")


def ours(frame):
    return pr.fit("y ~ x", frame, partition=pr.EqualCount(CELLS)).cells


def dasks_own(frame):
    edges = frame.x.quantile(np.arange(1, CELLS) / CELLS).compute().to_numpy()
    binned = frame.map_partitions(lambda part: part.assign(cell=np.searchsorted(edges, part.x)))
    return binned.groupby("cell").y.agg(["mean", "std", "count"]).compute().sort_index()


def seconds(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def peak_gigabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1e6


@workload
def parquet():
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **loopback) as cluster,
        Client(cluster) as client,
    ):
        client.gather([client.submit(write_file, folder, n, ROWS // FILES) for n in range(FILES)])
        frame = dd.read_parquet(folder)
        ours(frame)
        peak = max(client.run(peak_gigabytes).values())
        dasks_own(frame.partitions[:4])
        # Taking turns spreads any drift in the machine's speed over both sides.
        rounds = [[seconds(side, frame) for side in (ours, dasks_own)] for _ in range(3)]
        our_time, their_time = np.median([[took for took, _ in pair] for pair in rounds], axis=0)
        (_, cells), (_, theirs) = rounds[-1]
        # Dask's quantiles are approximate, so its cells hold slightly different rows.
        assert (cells.n == ROWS // CELLS).all()
        assert_allclose(cells.estimate, theirs["mean"], atol=0.02)
        detail = f"partreg {our_time:.3g} s, Dask {their_time:.3g} s"
        yield Line("50 cells with errors, 2e8 rows", their_time / our_time, detail, least=2)
        yield Line("  peak resident memory of a worker, GB", peak, most=2)

        worker = next(iter(cluster.workers.values()))
        stop = threading.Timer(our_time / 2, worker.process.process._process.kill)
        stop.start()
        slower, again = seconds(ours, frame)
        stop.join()
        assert_frame_equal(again, cells, check_exact=True)
        yield Line("  seconds for the same bits, with a worker killed midway", slower)
