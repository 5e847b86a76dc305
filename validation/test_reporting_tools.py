"""The tools that report agreement and mutation scores count what they claim to."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from validation import agreement, live_r


def test_differences_are_recorded_only_after_a_call_to_r():
    with pytest.MonkeyPatch.context() as patch:
        recorder = agreement.Recorder(patch)
        recorder.pytest_runtest_setup(SimpleNamespace(module="m", originalname="t", nodeid="t[1]"))
        np.testing.assert_allclose(0, 50, atol=99)
        theirs = live_r.r("c(stats::median(x), 8, NaN)", x=[1, 2, 3])
        np.testing.assert_allclose([2.5, 8, np.nan], theirs, atol=1)
        assert np.array([2, 8.25]) == pytest.approx(theirs[:2], abs=1)
        assert pytest.approx(theirs[0], abs=1) == 2.25
    assert recorder.checks == {"m": {"t": agreement.Check({"t[1]"}, {"stats"}, 5, 0.5, 0.125)}}


def test_only_the_mutants_that_a_test_reaches_are_killed():
    # Cell counts use one line of the module, which has a constant and three operators.
    command = [sys.executable, "-m", "validation.mutation", "partreg/theory/counting.py"]
    tests = "tests/theory/test_families.py::test_cell_counts"
    run = subprocess.run(
        [*command, "--tests", tests], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert run.returncode == 1, run.stderr
    assert "not reached" in run.stdout and "Killed 4 of" in run.stdout
