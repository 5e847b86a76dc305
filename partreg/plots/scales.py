"""The scale of a plot's axis: linear, unless a long tail would squeeze the data into a corner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats
from partreg.core.support.checks import one_of

SCALES = ("linear", "log", "asinh")
# A scale is considered when half of the rows crowd into less than this share of a linear axis, and
# is used if it gives them enough more room. Readers know asinh less well, so it waits longer.
# These were set by eye on the gallery.
_SQUEEZED = {"log": 0.14, "asinh": 0.1}
_LEAST_GAIN = 1.15
_FEWEST_CELLS = 3
# About as many characters of labels and spaces as fit under a small panel.
_TICK_CHARACTERS = 46


@dataclass(frozen=True)
class Scale:
    """Where values lie on an axis. An asinh scale is about linear within ``width`` of 0."""

    name: str = "linear"
    width: float = 1.0

    def forward(self, values: Any) -> Floats:
        """Return the positions of values. On a log scale, one that is not positive is at -inf."""
        values = np.asarray(values, dtype=float)
        if self.name == "log":
            with np.errstate(divide="ignore"):
                return np.log(np.maximum(values, 0))
        return np.arcsinh(values / self.width) if self.name == "asinh" else values

    def inverse(self, positions: Any) -> Floats:
        """Return the values at some positions."""
        positions = np.asarray(positions, dtype=float)
        if self.name == "log":
            return np.exp(positions)
        return self.width * np.sinh(positions) if self.name == "asinh" else positions

    def ticks(self, low: float, high: float) -> list[float]:
        """Return round values in and around a range, or none if the scale is linear."""
        if self.name == "linear":
            return []
        least = low / 100 if self.name == "log" else 0.7 * self.width
        powers = range(int(np.log10(least)) - 1, int(np.log10(max(-low, high, least))) + 3)
        choices = [((1, 2, 5), 1), ((1, 3), 1), *(((1,), step) for step in range(1, 100))]
        for digits, step in choices:
            ticks = np.array([float(f"{d}e{p}") for p in powers if p % step == 0 for d in digits])
            ticks = ticks[ticks >= least]
            if self.name == "asinh":
                ticks = np.r_[-ticks[::-1], 0.0, ticks]
            labels = [tick_label(tick) for tick in ticks if low <= tick <= high]
            if len(labels) * (max(map(len, labels), default=0) + 2) <= _TICK_CHARACTERS:
                break
        return ticks.tolist() if len(labels) > 2 or low >= high else even_ticks(low, high)


def even_ticks(low: float, high: float, least: float = 0.0) -> list[float]:
    """Return up to eight evenly spaced round values in a range, at least ``least`` apart."""
    wanted = max((high - low) / 7, least)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(wanted))
    step = steps[steps >= wanted][0]
    return (step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0).tolist()


def tick_label(value: float, position: int | None = None) -> str:
    """Return a round value as text. matplotlib also passes its position among the ticks."""
    return f"{value:,.7g}".replace("-", "\N{MINUS SIGN}")


def _quantiles(values: Floats, weights: Floats, levels: Any) -> Floats:
    order = np.argsort(values)
    ranks = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.interp(levels, ranks, values[order])


def choose_scale(
    means: Floats, counts: Any, ends: Any, name: str | None = None, tolerance: float = 1.0
) -> Scale:
    """Return the named scale, or the one that suits cells with these means between two ends.

    A linear scale may squeeze the data ``tolerance`` times as much as usual before it is replaced.
    """
    # A value that most rows share, such as 0, needs no more room than a large cell does.
    counts, nonzero = np.minimum(np.asarray(counts, dtype=float), np.sum(counts) / 10), means != 0
    (size,) = _quantiles(np.abs(means[nonzero]), counts[nonzero], [0.5]) if any(nonzero) else [1]
    if name is not None:
        if one_of("a scale", name, SCALES) == "log" and ends[0] <= 0:
            raise ValueError("a log scale needs positive values. Try 'asinh'")
        return Scale(name, float(size))
    if len(means) < _FEWEST_CELLS:
        return Scale()
    levels = np.linspace(0, 0.5, 11)
    halves = _quantiles(means, counts, [levels, levels + 0.5])
    # No scale spreads out a half that is one value.
    halves = halves[:, halves[0] < halves[1]]
    if not halves.size:
        return Scale()

    def share(scale: Scale) -> float:
        narrowest = np.ptp(scale.forward(halves), axis=0).min()
        return narrowest / (np.ptp(scale.forward(ends)) or np.inf)

    linear = share(Scale())
    for candidate, squeezed in _SQUEEZED.items():
        scale, possible = Scale(candidate, float(size)), candidate != "log" or ends[0] > 0
        if possible and linear * tolerance < squeezed and share(scale) > _LEAST_GAIN * linear:
            return scale
    return Scale()
