"""Where the set-up script looks for an environment's programs on each system."""

import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("windows", "conda", "python", "ruff"),
    [
        (False, False, "bin/python", "bin/ruff"),
        (False, True, "bin/python", "bin/ruff"),
        (True, False, "Scripts/python.exe", "Scripts/ruff.exe"),
        (True, True, "python.exe", "Scripts/ruff.exe"),
    ],
)
def test_programs_are_found_where_venv_and_conda_put_them(tmp_path, windows, conda, python, ruff):
    dev = runpy.run_path(str(Path(__file__).parents[1] / "dev.py"))
    dev["program"].__globals__["WINDOWS"] = windows
    for file in (python, ruff, "conda-meta/history" if conda else "pyvenv.cfg"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    assert dev["program"](tmp_path, "python") == tmp_path / python
    assert dev["program"](tmp_path, "ruff") == tmp_path / ruff
    libraries = tmp_path / "Library" / "bin"
    assert (libraries in dev["program_folders"](tmp_path)) == (windows and conda)
    with pytest.raises(SystemExit, match="mypy is missing"):
        dev["program"](tmp_path, "mypy")
