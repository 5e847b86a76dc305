"""The R package, in processes of its own, which must also exit cleanly."""

import os
import re
import signal
import subprocess
import sys
import time
import venv
from functools import partial
from pathlib import Path

import pytest

import partreg
import r_bridge

ROOT = Path(__file__).parents[2]
SUITE = Path(__file__).with_name("testthat")
RUN_SUITE = """testthat::test_dir(
  Sys.getenv('SUITE'), filter = Sys.getenv('FILES'), reporter = 'check', stop_on_warning = TRUE
)"""
# The routes differ only in how values cross, so one of them runs only the files that test that.
CROSSING = "classes|crossing|forests|keeping|python|released|reports"


def run(*command, cwd=None, succeeds=True, **variables):
    environment = {**os.environ, "PYTHONPATH": ROOT, "RETICULATE_PYTHON": "", **variables}
    done = subprocess.run(
        command,
        cwd=cwd,
        env={name: value for name, value in environment.items() if value},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def through_rpy2(code, attach=True):
    start = "import r_bridge, sys; from rpy2 import robjects; " + "r_bridge.attach(); " * attach
    return sys.executable, "-c", f"{start}robjects.r(sys.argv[1])", code


def through_reticulate(code):
    return "Rscript", "-e", code


@pytest.mark.parametrize(
    ("route", "files"),
    [(through_rpy2, CROSSING), (through_reticulate, ".")],
    ids=["rpy2", "reticulate"],
)
def test_the_suite_passes(route, files, python_results, r_library):
    settings = {"SUITE": SUITE, "PARTREG_TEST_FILES": python_results, "TESTTHAT_EDITION": "3"}
    output = run(*route(RUN_SUITE), R_LIBS=r_library, FILES=files, **settings)
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS \d{3}", output), output


INTERRUPTED = """
data <- data.frame(y = rnorm(1e4), x = runif(1e4), z = runif(1e4))
grow <- function(trees) partreg::partreg(y ~ x + z, data, partreg::forest(trees, 1, 1))
invisible(grow(2))
caught <- tryCatch(interrupt = function(condition) "interrupted", {
  message("started")
  try(grow(20000))
})
message(caught, " and went on with ", nobs(grow(2)))
"""


def test_ctrl_c_stops_a_forest_and_is_not_an_error(r_library):
    command = through_reticulate(INTERRUPTED)
    environment = {**os.environ, "PYTHONPATH": ROOT, "R_LIBS": r_library}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A job in the background would pass on its own deafness to Ctrl-C.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, env=environment, preexec_fn=hearing, **pipes) as r:
        assert any("started" in line for line in r.stdout)
        time.sleep(1)
        r.send_signal(signal.SIGINT)
        assert "interrupted and went on with 10000" in r.stdout.read()


def test_r_cmd_check_finds_nothing(tmp_path):
    run("R", "CMD", "build", r_bridge.package_path(), cwd=tmp_path)
    archive = f"partreg_{partreg.__version__}.tar.gz"
    # With no repository to ask, the check stays off the network.
    (tmp_path / "profile").write_text("options(repos = character())\n")
    output = run(
        *("R", "CMD", "check", "--no-manual", archive),
        cwd=tmp_path,
        RETICULATE_PYTHON=sys.executable,
        R_PROFILE_USER=tmp_path / "profile",
    )
    assert "Status: OK" in output, output


def test_the_package_needs_only_what_every_r_has():
    # Some builds of R come without the recommended packages, such as codetools.
    code = """needed <- read.dcf("DESCRIPTION", c("Depends", "Imports"))
    needed <- sub(" .*", "", trimws(unlist(strsplit(needed, ","))))
    cat(setdiff(needed, rownames(installed.packages(priority = "base"))))"""
    assert run("Rscript", "-e", code, cwd=r_bridge.package_path()) == "R"


def test_lintr_finds_nothing(r_library):
    code = "found <- lintr::lint_package(); print(found); quit(status = length(found) > 0)"
    run(*through_reticulate(code), cwd=r_bridge.package_path(), R_LIBS=r_library)


def test_the_guide_runs(r_library, tmp_path):
    guide = (ROOT / "docs" / "r.md").read_text(encoding="utf-8")
    examples = re.findall(r"^```r\n(.*?)^```$", guide, re.MULTILINE | re.DOTALL)
    (tmp_path / "guide.R").write_text("\n".join(["options(warn = 2)", *examples]), encoding="utf-8")
    assert "Coefficients" in run("Rscript", "guide.R", cwd=tmp_path, R_LIBS=r_library)


def test_a_missing_python_or_package_says_what_to_run(r_library, tmp_path):
    venv.create(tmp_path / "bare")
    command = through_reticulate("partreg::equal_count(3)")
    for folder, cause in [("absent", "Python was not found"), ("bare", "cannot import partreg")]:
        python = tmp_path / folder / "bin" / "python"
        settings = {"R_LIBS": r_library, "RETICULATE_PYTHON": python, "PYTHONPATH": ""}
        output = run(*command, cwd=tmp_path, succeeds=False, **settings)
        assert cause in output and "-m pip install partreg" in output, output


def test_the_installed_package_does_not_start_a_second_python(r_library):
    command = through_rpy2("partreg::equal_count(3)", attach=False)
    assert "Call r_bridge.attach()" in run(*command, succeeds=False, R_LIBS=r_library)


def test_the_path_needs_neither_rpy2_nor_r():
    code = "import sys, r_bridge; print(r_bridge.package_path(), 'rpy2' in sys.modules)"
    assert run(sys.executable, "-c", code).split() == [str(ROOT / "r_bridge" / "package"), "False"]
    settings = {"succeeds": False, "PATH": str(SUITE), "R_HOME": ""}
    assert "R was not found" in run(sys.executable, "-m", "r_bridge", "install", **settings)
