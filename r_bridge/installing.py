"""Where the R package is, and how it gets into an R library."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def package_path() -> str:
    """Return the source directory of the R package, for ``R CMD INSTALL``."""
    return str(Path(__file__).resolve().with_name("package"))


def install(library: str | os.PathLike[str] | None = None, *flags: str) -> str:
    """Install the R package, so that ``library(partreg)`` works and uses this Python.

    Parameters
    ----------
    library : path, optional
        The R library. By default, the first of R's ``.libPaths()``.
    *flags : str
        Further options for ``R CMD INSTALL``.

    Returns
    -------
    str
        What R printed.
    """
    home = os.environ.get("R_HOME")
    program = shutil.which("R", path=home and os.path.join(home, "bin"))
    if program is None:
        raise RuntimeError("R was not found. Put it on PATH, or set R_HOME")
    if library is not None:
        os.makedirs(library, exist_ok=True)
        flags = (*flags, "-l", os.path.abspath(library))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "partreg")
        (source / "inst").mkdir(parents=True)
        (source / "inst" / "interpreter").write_text(f"{sys.executable}\n", encoding="utf-8")
        shutil.copytree(package_path(), source, dirs_exist_ok=True)
        done = subprocess.run(
            [program, "CMD", "INSTALL", *flags, source],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    if done.returncode:
        raise RuntimeError(f"R could not install the package:\n{done.stdout}")
    return done.stdout
