"""Running a script of timed jobs in a new R process."""

import io
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

import r_bridge

ROUTES = {
    "reticulate": ["Rscript", "-e"],
    "rpy2": [
        sys.executable,
        "-c",
        "import sys, r_bridge, rpy2.robjects as ro; r_bridge.attach(); ro.r(sys.argv[1])",
    ],
}
PRELUDE = """
.libPaths(readLines("library"))
library(partreg)
columns <- readLines("columns")
data <- lapply(setNames(nm = columns), function(name) readBin(name, "double", file.size(name) / 8))
data <- as.data.frame(data)
"""


@cache
def _library():
    folder = tempfile.TemporaryDirectory()
    r_bridge.install(folder.name)
    return folder


def in_r(script, data, jobs, route="reticulate"):
    """Run a script, which finds ``data`` and a file that lists the jobs. Return its CSV table."""
    with tempfile.TemporaryDirectory() as folder:
        for name, column in data.items():
            column.to_numpy(float).tofile(Path(folder, name))
        for name, lines in {"columns": data, "jobs": jobs, "library": [_library().name]}.items():
            Path(folder, name).write_text("\n".join(lines) + "\n")
        Path(folder, "jobs.R").write_text(PRELUDE + script.read_text())
        command = [*ROUTES[route], "source('jobs.R')"]
        printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return pd.read_csv(io.BytesIO(printed))
