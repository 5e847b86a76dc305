"""Compiled kernels across processes: cold starts, read-only installs, threads and forks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import partreg

FIT = """
import hashlib, numpy as np, partreg
rng = np.random.default_rng(0)
x, y = rng.random((2, 300_000))
def fit():
    cells = partreg.PartitionRegression(y, x, partition=partreg.EqualCount(9)).fit().cells
    return hashlib.sha256(cells.iloc[:, 1:].to_numpy().tobytes()).hexdigest()
print(fit())
"""


def start(code, folder=None, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    folder = folder or Path(partreg.__file__).parents[1]
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    lines = process.communicate(timeout=300)[0].split()
    assert process.returncode == 0
    return lines


def test_cold_processes_share_a_cache_and_any_thread_count_gives_the_same_bits(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold = [start(FIT, NUMBA_NUM_THREADS=threads, **cache) for threads in ("1", "3")]
    first, second = map(output, cold)
    misses = "print(len(partreg.moments.cells._accumulate.stats.cache_misses))"
    assert first == second
    assert output(start(FIT + misses, **cache)) == [*first, "0"]


def test_an_install_with_nowhere_to_cache_works(tmp_path):
    source = Path(partreg.__file__).parent
    copy = shutil.copytree(
        source, tmp_path / "partreg", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file where each folder should be stops even root from writing there.
    for package in copy.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    code = FIT + "print(partreg.moments.cells._accumulate.stats.cache_path)"
    nowhere = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    assert output(start(code, tmp_path, **nowhere))[1] == "None"


def test_a_forked_child_can_fit():
    code = FIT + "import multiprocessing as m; print(m.get_context('fork').Pool(1).apply(fit))"
    parent, child = output(start(code, PYTHONWARNINGS="ignore"))
    assert parent == child
