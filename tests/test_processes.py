"""Compiled kernels across processes: cold starts, read-only installs, threads and forks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
HELPERS = """
from partreg.core.support.parallel import borrowing, subroutine
@borrowing
def outer(x):
    return inner(x) * FACTOR
@subroutine(inline="always")
def inner(x):
    return x + {}
FACTOR, OFFSET = {}, {}
"""
KERNELS = """
from partreg import helpers
from partreg.helpers import outer
from partreg.core.support.parallel import kernel
@kernel
def calling(x):
    return outer(x)
@kernel(fastmath={"reassoc", "contract", "nsz", "arcp"})
def reading(x):
    return x + helpers.OFFSET
def closing_over(function):
    return kernel(lambda x: function(x))
made = closing_over(outer)
"""
CALLS = """
from partreg.kernels import calling, made, reading
for kernel in (calling, made, reading):
    print(kernel(1), "cached" if kernel.stats.cache_hits else "compiled")
"""
SMALL_FITS = """
import numpy as np, partreg as pr
data = dict(zip("abe", np.random.default_rng(0).normal(size=(3, 80))))
print(pr.fit("I(a + e) ~ a", data).conf_band().upper.sum())
print(pr.fit("I(a + e) ~ a + b", data, partition=pr.Voronoi(4)).bse.sum())
print(pr.fit("I(a + e) ~ a + b", data, partition=pr.Forest(4, 1, 5)).quantile(0.3).sum().sum())
"""
# Prints the processor time from an interrupt to the exit.
INTERRUPTED = """
import signal, sys, threading, time, atexit, numpy as np, partreg as pr
x = np.random.default_rng(0).random((400_000, 10))
def fit(rows, degree):
    pr.PartitionRegression(x[:rows].sum(axis=1) ** 3, x[:rows], {}).fit()
fit(400, 1)  # Compiles the kernels.
def interrupt():
    began = time.process_time()
    atexit.register(lambda: print(time.process_time() - began))
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(2, interrupt).start()
try:
    fit(len(x), 3)
except KeyboardInterrupt:
    print("interrupted")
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
    written = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nb?")}
    assert first == second == output(start(FIT, **cache))
    # A third process compiles nothing, so it has nothing to write.
    assert written and written == {
        file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nb?")
    }


def test_an_install_with_nowhere_to_cache_works(tmp_path):
    source = Path(partreg.__file__).parent
    copy = shutil.copytree(
        source, tmp_path / "partreg", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file where each folder should be stops even root from writing there.
    for package in copy.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    nowhere = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    _, imported = output(start(FIT + "print(partreg.__file__)", tmp_path, **nowhere))
    assert Path(imported).parent == copy
    assert not [*tmp_path.rglob("*.nb?")]


def test_a_forked_child_can_fit():
    code = FIT + "import multiprocessing as m; print(m.get_context('fork').Pool(1).apply(fit))"
    parent, child = output(start(code, PYTHONWARNINGS="ignore"))
    assert parent == child


@pytest.fixture
def run(tmp_path):
    """Return what calls three small kernels in a new process, given their constants."""
    package = tmp_path / "partreg"
    ignored = shutil.ignore_patterns("__pycache__")
    support = Path("core", "support")
    shutil.copytree(Path(partreg.__file__).parent / support, package / support, ignore=ignored)
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNELS)

    def run(step=1, factor=10, offset=5, before="", **variables):
        (package / "helpers.py").write_text(HELPERS.format(step, factor, offset))
        variables |= {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": ""}
        return output(start(before + CALLS, tmp_path, **variables))

    return run


COMPILED, CACHED = (["20", word, "20", word, "6", word] for word in ("compiled", "cached"))


def test_damaged_files_in_the_cache_are_compiled_again_and_replaced(run, tmp_path):
    assert run() == COMPILED
    empty, short, altered = sorted(tmp_path.rglob("*.nbc"))
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:500])
    code = altered.read_bytes()
    altered.write_bytes(code.replace(b"\x7fELF", b"\x7fELG")[:-1] + b".")
    assert run() == COMPILED
    assert run() == CACHED


def test_a_cache_that_can_be_neither_read_nor_written_is_passed_over(run, tmp_path):
    run()
    for file in [*tmp_path.rglob("*.nbc")]:
        file.unlink()
        (file / "in the way").mkdir(parents=True)
    assert run() == COMPILED
    assert all(path.suffix == ".nbc" for path in file.parent.iterdir())


def test_the_cache_does_not_depend_on_the_order_of_sets(run):
    assert run(PYTHONHASHSEED="1") == COMPILED
    assert run(PYTHONHASHSEED="2") == run(PYTHONHASHSEED="3") == CACHED


@pytest.mark.parametrize(
    "removal",
    [
        "del numba.core.caching.CompileResultCacheImpl",
        "del numba.core.caching.CompileResultCacheImpl.rebuild; "
        "numba.core.caching.CompileResultCacheImpl.__abstractmethods__ = set()",
        "del numba.core.cpu.CPUTargetOptions.__mro__[1]._nrt",
        "del numba.core.cpu.CPUTargetOptions.__mro__[1].no_cfunc_wrapper",
    ],
)
def test_kernels_run_on_a_numba_without_its_private_names(run, removal):
    assert run(before=f"import numba.core.caching; {removal}")[::2] == ["20", "20", "6"]


def test_fits_give_the_same_answers_without_compilation():
    plain = start(SMALL_FITS, NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="ignore")
    compiled = [*map(float, output(start(SMALL_FITS)))]
    assert [*map(float, output(plain))] == pytest.approx(compiled, rel=1e-9)


def test_an_upgrade_recompiles_the_kernels_that_it_affects_and_no_others(run):
    assert run(1, 10, 5) == [*["20", "compiled"] * 2, "6", "compiled"]
    assert run(2, 10, 5) == [*["30", "compiled"] * 2, "6", "cached"]
    assert run(2, 20, 5) == [*["60", "compiled"] * 2, "6", "cached"]
    assert run(2, 20, 7) == [*["60", "cached"] * 2, "8", "compiled"]


@pytest.mark.parametrize("before", [FIT, "import partreg"], ids=["pool in use", "no pool yet"])
def test_a_thread_that_outlives_the_main_one_can_fit(before):
    late = f"def late():\n threading.main_thread().join()\n exec({FIT!r}, {{}})\n print('done')\n"
    code = f"import threading\n{before}\n{late}threading.Thread(target=late).start()"
    assert output(start(code, NUMBA_NUM_THREADS="2"))[-1:] == ["done"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "options",
    [
        "partition=pr.Voronoi(rows // 100, effort='high')",
        "partition=pr.Tree(leaves=2), degree=degree",
        "partition=pr.OptimalTree(leaves=2), degree=degree",
        "partition=pr.Gessaman(1), degree=degree, quantile=0.5",
    ],
)
def test_ctrl_c_stops_a_long_search_and_its_threads(options):
    word, seconds = output(start(INTERRUPTED.format(options), NUMBA_NUM_THREADS="2"))
    assert word == "interrupted" and float(seconds) < 3
