"""Set up, test and measure partreg with nothing but Python 3.11 or later.

Everything is installed under ``.dev/``. Delete that folder to start again.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".dev"
WINDOWS = os.name == "nt"

CONDA_PACKAGES = [
    "python=3.12",
    "rpy2",
    "r-base=4.5",
    "r-bit64",
    "r-broom",
    "r-ckmeans.1d.dp",
    "r-data.table",
    "r-fixest",
    "r-fnn",
    "r-ggplot2",
    "r-grf",
    "r-haven",
    "r-lintr",
    "r-lmtest",
    "r-marginaleffects",
    "r-mgcv",
    "r-modelsummary",
    "r-quantreg",
    "r-ranger",
    "r-reticulate",
    "r-roxygen2",
    "r-rpart",
    "r-sandwich",
    "r-strucchange",
    "r-survey",
    "r-testthat",
]

INSTALL_FROM_CONDA_FORGE = """
import asyncio, sys, rattler
async def main(prefix, *specs):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(main(*sys.argv[1:]))
"""


def program_folders(prefix: Path) -> list[Path]:
    """Return the folders that activating an environment puts on the path, with Python's first."""
    if not WINDOWS:
        return [prefix / "bin"]
    if not (prefix / "conda-meta").is_dir():
        return [prefix / "Scripts"]
    folders = ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
    return [prefix / folder for folder in folders]


def program(prefix: Path, name: str) -> Path:
    """Return an environment's own copy of a program."""
    # Windows looks for a bare name in the parent's path, and shutil.which in the current folder.
    for folder in program_folders(prefix):
        if (found := folder / (f"{name}.exe" if WINDOWS else name)).is_file():
            return found
    sys.exit(f"{name} is missing from {prefix}. Delete {HOME} to set it up again.")


def run(*command: str | Path, prefix: Path | None = None) -> None:
    """Run a command from the checkout's root, and stop if it fails."""
    environment = dict(os.environ)
    if prefix is not None:
        # rpy2 finds R on the path, unless R_HOME names another one.
        folders = [*map(str, program_folders(prefix)), environment["PATH"]]
        environment["PATH"] = os.pathsep.join(folders)
        environment.pop("R_HOME", None)
        command = (program(prefix, str(command[0])), *command[1:])
    status = subprocess.run(command, cwd=ROOT, env=environment).returncode
    if status:
        sys.exit(status)


def once(name: str, recipe: str, build: Callable[[], None]) -> None:
    """Run a set-up step, unless it has already finished with this recipe."""
    stamp = HOME / f"{name}.done"
    digest = hashlib.sha256(f"{ROOT}{recipe}".encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Setting up {name} in {HOME}", file=sys.stderr, flush=True)
        build()
        stamp.write_text(digest)


def installers() -> Path:
    """Return an environment that holds uv and py-rattler."""
    prefix = HOME / "installers"

    def build() -> None:
        venv.create(prefix, with_pip=True, clear=True)
        run("python", "-m", "pip", "install", "--quiet", "uv", "py-rattler", prefix=prefix)

    once("installers", "", build)
    return prefix


def install_project(prefix: Path, group: str, *pins: str) -> Path:
    """Install this checkout and one of its dependency groups into an environment."""
    python = program(prefix, "python")
    command = ("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", python)
    once(
        f"{prefix.name}-{group}",
        (ROOT / "pyproject.toml").read_text(),
        lambda: run(*command, "--editable", ".", "--group", group, *pins, prefix=installers()),
    )
    return prefix


def python_environment(group: str) -> Path:
    """Return an environment without R."""
    prefix = HOME / "python"
    once("python", "", lambda: venv.create(prefix, clear=True))
    return install_project(prefix, group)


def r_environment(group: str) -> Path:
    """Return an environment with R and rpy2 from conda-forge."""
    prefix = HOME / "r"

    def build() -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        for stamp in HOME.glob("r-*.done"):
            stamp.unlink()
        run("python", "-c", INSTALL_FROM_CONDA_FORGE, prefix, *CONDA_PACKAGES, prefix=installers())

    once("r", " ".join(CONDA_PACKAGES), build)
    return install_project(prefix, group)


def lowest_environment() -> Path:
    """Return an environment without R, in which every declared lower bound is met exactly."""
    prefix = HOME / "lowest"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    bounds = [*project["dependencies"], *extras["dask"], *extras["sklearn"]]
    python = project["requires-python"].removeprefix(">=")
    command = ("uv", "venv", "--quiet", "--allow-existing", "--python", python, prefix)
    once("lowest", python, lambda: run(*command, prefix=installers()))
    return install_project(prefix, "test", *(bound.replace(">=", "==") for bound in bounds))


def demo(arguments: list[str]) -> None:
    """Fit a real data set and print the summary."""
    run("python", "docs/demo.py", *arguments, prefix=python_environment("demo"))


def test(arguments: list[str]) -> None:
    """Run the tests and the checks against R. Arguments go to pytest."""
    run("python", "-m", "pytest", *(arguments or ["-n", "auto"]), prefix=r_environment("test"))


def lowest(arguments: list[str]) -> None:
    """Run the tests that need no R on the oldest Python and dependencies allowed."""
    prefix = lowest_environment()
    os.environ["NUMBA_CACHE_DIR"] = str(prefix / "kernels")
    without_r = ("--ignore=tests/r_bridge", "-k", "not [r.md]")
    run("python", "-m", "pytest", *without_r, *(arguments or ["tests"]), prefix=prefix)


def lint(arguments: list[str]) -> None:
    """Run ruff, mypy and import-linter."""
    prefix = r_environment("test")
    run("ruff", "check", *arguments, prefix=prefix)
    run("ruff", "format", "--check", prefix=prefix)
    run("mypy", prefix=prefix)
    run("lint-imports", prefix=prefix)


def bench(arguments: list[str]) -> None:
    """Time partreg beside its peers. Arguments choose workloads by name."""
    run("python", "-m", "validation.benchmarks", *arguments, prefix=r_environment("bench"))


def coverage(arguments: list[str]) -> None:
    """Run the calibration table. Arguments set the replications and pick entries."""
    run("python", "-m", "validation.calibration", *arguments, prefix=r_environment("test"))


def agreement(arguments: list[str]) -> None:
    """Rewrite the table of agreement with R."""
    run("python", "-m", "validation.agreement", *arguments, prefix=r_environment("test"))


def limits(arguments: list[str]) -> None:
    """Rewrite the manual's table of the options that do not combine."""
    run("python", "-m", "validation.combinations", prefix=r_environment("test"))


def mutation(arguments: list[str]) -> None:
    """Run mutation testing of the theory and the rules."""
    run("python", "-m", "validation.mutation", *arguments, prefix=r_environment("test"))


def gallery(arguments: list[str]) -> None:
    """Draw the default plots of real data sets on one sheet, .dev/gallery.png."""
    run("python", "-m", "validation.gallery", *arguments, prefix=r_environment("test"))


def pictures(arguments: list[str]) -> None:
    """Redraw the manual's pictures from its examples."""
    run("python", "docs/images/draw.py", *arguments, prefix=python_environment("demo"))


def docs(arguments: list[str]) -> None:
    """Build the manual into site/."""
    run("mkdocs", "build", "--strict", *arguments, prefix=python_environment("docs"))


TASKS = (
    demo,
    test,
    lowest,
    lint,
    bench,
    coverage,
    agreement,
    limits,
    mutation,
    gallery,
    pictures,
    docs,
)
COMMANDS = {task.__name__: task for task in TASKS}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:11}{command.__doc__}" for name, command in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    HOME.mkdir(exist_ok=True)
    COMMANDS[options.command](options.arguments)
