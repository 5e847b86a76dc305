"""Regenerate docs/agreement.md from what the live checks against R compare."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import partreg
from validation import live_r

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "agreement.md"
_PACKAGE = re.compile(r"([A-Za-z][\w.]*)::|library\(([\w.]+)\)")
_INTRODUCTION = """\
# Agreement with R

`python dev.py agreement` writes this page. It runs every check in `validation/` that calls
R, stops if one fails, and records the numbers that each one compares.

A difference is the largest absolute gap between partreg's array and R's. Its relative size is that
gap over the array's largest absolute value. A dash marks a check that asserts identical cells or an
inequality, and so has no difference to report.
"""


@dataclass
class Check:
    """What all the cases of one test function compared."""

    cases: set = field(default_factory=set)
    packages: set = field(default_factory=set)
    values: int = 0
    absolute: float = 0.0
    relative: float = 0.0

    def compare(self, ours, theirs):
        ours, theirs = np.broadcast_arrays(np.asarray(ours), np.asarray(theirs))
        if theirs.dtype.kind not in "biuf":
            return
        finite = np.isfinite(theirs)
        ours, theirs = ours[finite].astype(float), theirs[finite].astype(float)
        gap = np.abs(ours - theirs).max(initial=0)
        self.values += ours.size
        self.absolute = max(self.absolute, gap)
        self.relative = max(self.relative, gap / (np.abs(theirs).max(initial=0) or 1))

    def row(self, name):
        gaps = self.absolute, self.relative
        figures = [f"{self.values:,}", *(f"{gap:.1e}" if gap else "0" for gap in gaps)]
        packages = ", ".join(sorted(self.packages)) or "base"
        return _row(f"`{name}`", packages, len(self.cases), *(figures if self.values else "–––"))


class Recorder:
    """A pytest plugin that notes each comparison that a test makes once it has called R."""

    def __init__(self, patch):
        self.checks, self.item, self.check = {}, None, None
        patch.setattr(live_r, "r", self._calling(live_r.r))
        for name in ("assert_allclose", "assert_array_equal"):
            patch.setattr(np.testing, name, self._comparing(getattr(np.testing, name)))
        for kind in (type(pytest.approx(1)), type(pytest.approx(np.ones(1)))):
            patch.setattr(kind, "__eq__", self._comparing(kind.__eq__))

    def pytest_runtest_setup(self, item):
        self.item, self.check = item, None

    def _calling(self, r):
        def call(code, **values):
            if self.item is not None:
                of_module = self.checks.setdefault(self.item.module, {})
                self.check = of_module.setdefault(self.item.originalname, Check())
                self.check.cases.add(self.item.nodeid)
                self.check.packages.update(map("".join, _PACKAGE.findall(code)))
            return r(code, **values)

        return call

    def _comparing(self, comparison):
        def compare(first, second, *arguments, **options):
            # An array's comparison may call a scalar's, whose values must not count twice.
            check, self.check = self.check, None
            try:
                outcome = comparison(first, second, *arguments, **options)
            finally:
                self.check = check
            if check is not None and outcome is not False:
                check.compare(*((second, first.expected) if outcome else (first, second)))
            return outcome

        return compare


def _row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def _version(package):
    return live_r.r("as.character(packageVersion(name))", name=package)[0]


def page(checks):
    used = {
        name for tests in checks.values() for check in tests.values() for name in check.packages
    }
    lines = [_INTRODUCTION, _row("Software", "Version"), "|---|---|"]
    lines += [_row("partreg", partreg.__version__), _row("R", _version("base"))]
    lines += [_row(name, _version(name)) for name in sorted(used, key=str.lower)]
    lines += ["", _row("Check", "R packages", "Cases", "Values", "Difference", "Relative")]
    lines.append("|---|---|--:|--:|--:|--:|")
    for module, tests in checks.items():
        lines.append(_row(f"**{Path(module.__file__).name}**"))
        lines += [check.row(name) for name, check in tests.items()]
    return "\n".join(lines) + "\n"


def main():
    files = [path for path in sorted(ROOT.glob("validation/test_*.py")) if _calls_r(path)]
    with pytest.MonkeyPatch.context() as patch:
        recorder = Recorder(patch)
        if pytest.main(["-q", "-x", *map(str, files)], [recorder]):
            sys.exit(f"A check failed, so {PAGE.name} is unchanged.")
    PAGE.write_text(page(recorder.checks), encoding="utf-8")
    print(f"Wrote {PAGE.relative_to(ROOT)}")


def _calls_r(path):
    return "from validation.live_r import" in path.read_text(encoding="utf-8")


if __name__ == "__main__":
    main()
