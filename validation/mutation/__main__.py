"""Put one small fault at a time into the theory and the rules, and see whether a test fails."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from validation.mutation.mutants import mutants_of
from validation.mutation.trials import Trials

TARGET = 0.9
TESTS = ["tests/theory", "tests/rules", "tests/trees", "validation/test_optimal_offset.py"]

parser = argparse.ArgumentParser(prog="python dev.py mutation", description=__doc__)
parser.add_argument("paths", nargs="*", type=Path, help="default: partreg/theory, rules and cuts")
parser.add_argument("--tests", nargs="+", default=TESTS, help="default: %(default)s")
parser.add_argument("--sample", type=int, help="try only this many mutants, drawn at random")
parser.add_argument("--seed", type=int, default=0, help="the seed of the sample")
parser.add_argument("--seconds", type=float, default=3, help="of tests for a mutant (default: 3)")
parser.add_argument("--in-copy", action="store_true", help=argparse.SUPPRESS)


def run_in_a_copy():
    """Keep whatever a mutant writes, numba's cache included, out of the checkout."""
    root = Path(__file__).parents[2]
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("partreg", "tests", "validation"):
            shutil.copytree(root / name, Path(scratch, name))
        for name in ("conftest.py", "pyproject.toml"):
            shutil.copy(root / name, scratch)
        threads = dict.fromkeys(
            ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"
        )
        command = [sys.executable, "-m", "validation.mutation", "--in-copy", *sys.argv[1:]]
        return subprocess.call(command, cwd=scratch, env=os.environ | threads)


def run(options):
    paths = options.paths or [
        Path("partreg/theory"),
        Path("partreg/rules"),
        Path("partreg/rules/size_search"),
        Path("partreg/trees"),
        Path("partreg/core/cuts"),
    ]
    if any(path.is_absolute() or not path.exists() for path in paths):
        parser.error("give paths that exist, relative to the top of the checkout")
    files = [file for path in paths for file in sorted(path.glob("*.py")) or [path]]
    mutants = [mutant for file in files for mutant in mutants_of(file)]
    count = min(options.sample or len(mutants), len(mutants))
    if count < 1:
        parser.error("there are no mutants to try")
    drawn = sorted(random.Random(options.seed).sample(range(len(mutants)), count))
    trials = Trials([mutants[i] for i in drawn], options.seconds)
    quiet = [
        "-q",
        "--tb=no",
        "--no-summary",
        "-pno:faulthandler",
        "-Wignore:This process:DeprecationWarning",
    ]
    if failed := pytest.main([*quiet, *options.tests], [trials]):
        return failed
    for folder in sorted({file.parent for file in files}):
        found = Counter(verdict for m, verdict in trials.verdicts if m.path.parent == folder)
        print(f"{folder}: {', '.join(f'{n} {verdict}' for verdict, n in found.most_common())}")
    dead = sum(verdict in ("killed", "timed out") for _, verdict in trials.verdicts)
    print(f"Killed {dead} of {count} ({dead / count:.1%}), out of {len(mutants)} possible mutants.")
    return dead < TARGET * count


options = parser.parse_args()
sys.exit(run(options) if options.in_copy else run_in_a_copy())
