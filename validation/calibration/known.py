"""The failures that are known, each with its reason. Any other one fails the run."""

_MISSES, _REJECTS, _SILENT = "covers too low", "rejects too high", "answered too low"
_TESTS = [
    "polynomial test",
    "monotonicity test",
    "convexity test",
    "lower bound test",
    "model test",
]
_JUMPS = ["jump", "fuzzy jump"]
_QUANTILES = ["cell medians", "cell upper quartiles"]
_OVER_TIME = [
    *("cell intervals", "cell coefficients", "contrasts", "spread", "cell slopes", "tree's leaves"),
    *("curve intervals", "band", "group difference band", "new y", "slope of a line"),
    *("derivative intervals", "derivative band", "median fit's cells", "median fit's band"),
    *_QUANTILES,
    *_JUMPS,
]

# Under each reason are the design, the fault, and the outputs that have it.
_REASONS = {
    "Tests borrow the band's caution, which costs them power.": [
        ("plain", "rejects too low", [*_TESTS, "constant effect test"]),
    ],
    "An honest tree's average uses only the half of the rows that did not choose its leaves.": [
        ("plain", "width too high", ["tree's average"]),
    ],
    "An effect is adjusted only for its leaf, and not for the predictors within it.": [
        ("confounding", _MISSES, ["tree's effects", "tree's average"]),
    ],
    "A jump's interval is too short where few rows, events or clusters lie near the cutoff.": [
        ("100 rows", _MISSES, ["jump"]),
        ("a 0.2% event", _MISSES, ["jump"]),
        ("a cluster that is also x", _MISSES, _JUMPS),
        ("wild weights", _MISSES, _JUMPS),
    ],
    "One wild x upsets a jump's bandwidth, and the jump is refused.": [
        ("one wild x", _SILENT, _JUMPS),
    ],
    "Autocorrelated noise is taken for signal, and HAC errors in a short stretch are too small.": [
        ("x as time", _MISSES, _OVER_TIME),
        ("x as time", _REJECTS, [*_TESTS, "upper bound test", "joint test", "group test"]),
        ("x as time", _SILENT, _QUANTILES),
        ("x as time", "ratio too low", ["out-of-bag error"]),
    ],
    "The curve is smoothed through a heap whose own mean lies off it.": [
        ("heaped x", _MISSES, ["band", "median fit's band", "tree's curve intervals", *_JUMPS]),
        ("heaped x", _REJECTS, ["model test"]),
    ],
}


def _by_entry():
    found = {}
    for reason, groups in _REASONS.items():
        for design, fault, outputs in groups:
            for output in outputs:
                found.setdefault((design, output), {})[fault] = reason
    return found


KNOWN = _by_entry()


def unexpected(entry, slack=0.0):
    """Return an entry's faults that are not known."""
    known = KNOWN.get((entry.design, entry.output), {})
    return [fault for fault in entry.faults(slack) if fault not in known]
