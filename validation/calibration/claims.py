"""What an output claims about one sample, and the figures that many such claims add up to.

Each figure is a value with its Monte Carlo standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ROUNDING = 1e-9


def ratio_of_sums(parts, wholes):
    """Return a ratio with its error, taking samples as independent, but not the cells of one."""
    parts, wholes = np.asarray(parts, dtype=float), np.asarray(wholes, dtype=float)
    if not wholes.sum():
        return np.nan, 0.0
    ratio = parts.sum() / wholes.sum()
    return ratio, np.sqrt(((parts - ratio * wholes) ** 2).sum()) / wholes.sum()


def _share(hits, trials):
    """Return a share with its error, which is not 0 even if no trial has yet gone the other way."""
    share, error = ratio_of_sums(hits, trials)
    return share, max(error, 1 / max(np.sum(trials), 1))


@dataclass(frozen=True)
class Intervals:
    """Limits that should each hold the truth, or all at once if they are a band.

    ``textbook`` returns the widths of the usual intervals, from the rows alone.
    """

    lower: np.ndarray
    upper: np.ndarray
    truth: np.ndarray
    textbook: Callable | None = None
    is_band: bool = False

    def measure(self, with_width):
        given = (np.atleast_1d(np.asarray(v, float)) for v in (self.lower, self.upper, self.truth))
        lower, upper, truth = np.broadcast_arrays(*given)
        width, known = upper - lower, ~np.isnan(lower + 0 * truth) & ~np.isnan(upper)
        held = ((lower - ROUNDING <= truth) & (truth <= upper + ROUNDING))[known]
        found = {"answered": np.isfinite(width).mean()}
        if self.is_band and known.any():
            held = held.all(keepdims=True)
        found |= {"held": held.sum(), "given": len(held)}
        if not (with_width and known.any()):
            return found
        if self.textbook:
            found["width"] = np.nanmean(width / np.asarray(self.textbook()))
        else:
            needed = (np.abs(2 * truth - lower - upper) / width)[known]
            found["needed"] = needed.max(keepdims=True) if self.is_band else needed
        return found

    @staticmethod
    def figures(found):
        figures = {"covers": _share(found.held, found.given)}
        if "width" in found:
            figures["width"] = found.width.mean(), found.width.sem()
        if "needed" in found:
            # Without a textbook interval, the yardstick is this one, scaled to cover exactly 0.95.
            needed = np.concatenate(list(found.needed.dropna()))
            step = np.sqrt(0.05 * 0.95 / len(found))
            less, exact = 1 / np.quantile(needed, [max(0.95 - step, 0), 0.95])
            figures["excess"] = exact, less - exact
        return figures


@dataclass(frozen=True)
class PValue:
    """A test, which rejects at 5%."""

    value: float

    def measure(self, with_width):
        return {"answered": np.isfinite(self.value), "rejected": self.value <= 0.05}

    @staticmethod
    def figures(found):
        return {"rejects": _share(found.rejected, found.answered)}


@dataclass(frozen=True)
class Comparison:
    """A number beside what it should be near, such as an estimated error and the real one."""

    ours: float
    other: float

    def measure(self, with_width):
        known = np.isfinite(self.ours + self.other)
        return {"answered": known} | (vars(self) if known else {"ours": 0.0, "other": 0.0})

    @staticmethod
    def figures(found):
        return {"ratio": ratio_of_sums(found.ours, found.other)}
