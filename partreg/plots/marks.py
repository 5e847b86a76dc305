"""The marks that every plot is made of. Sizes are in points, and dates are days since 1970."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.plots.frames import numbers

# Okabe and Ito's colours, which stay distinct under colour blindness, less the faint yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SYMBOLS = ("circle", "square", "diamond", "up", "down")
GREY = "#666666"
FONT = 8.5


@dataclass
class Mark:
    """Some points, and how to draw them.

    ======== ==================== ===========================================================
    shape    columns of points    draws
    ======== ==================== ===========================================================
    point    x, y                 a symbol at each
    path     x, y, piece          a line through each piece
    segment  x, y, xend, yend     a line for each
    ribbon   x, ymin, ymax, piece a shade for each piece
    polygon  x, y, piece, value   each piece, in the colour of its value
    text     x, y, label          each label, to the right of its point
    hline    y                    a line across the panel
    vline    x                    a line up the panel
    ======== ==================== ===========================================================
    """

    shape: str
    points: dict[str, Any]
    # A line's width, a symbol's diameter or a font's size.
    size: float = 1.2
    # Without a colour or a symbol of its own, a mark takes that of its series.
    color: str | None = None
    symbol: str | None = None
    series: int = 0
    alpha: float = 1.0
    dash: str = "solid"
    # The mark's entry in the legend.
    label: str | None = None
    # In the "left" or "right" margin, x counts points from that margin's left edge.
    side: str | None = None


def mark(shape: str, places: dict[str, Any], more: Any = None, **style: Any) -> Mark:
    """Return a mark without the points that have no finite place, at which a piece ends."""
    more = more or {}
    columns = np.broadcast_arrays(*map(numbers, places.values()), *more.values())
    known = np.isfinite(columns[: len(places)]).all(axis=0)
    points = dict(zip([*places, *more], columns, strict=True))
    if "piece" in points:
        points["piece"] = np.cumsum((np.diff(points["piece"], prepend=-1) != 0) | ~known)
    return Mark(shape, {name: column[known] for name, column in points.items()}, **style)


def dots(x: Any, y: Any, **style: Any) -> Mark:
    """Return dots, which are smaller where there are many."""
    size = min(max(36 / max(np.size(x), 1) ** 0.5, 2.0), 5.5)
    return mark("point", {"x": x, "y": y}, **{"size": size, **style})


def rings(x: Any, y: Any, label: str) -> Mark:
    """Return rings around some dots, with the reason in the legend."""
    return dots(x, y, size=10, symbol="ring", color=COLORS[1], label=label)


def line(x: Any, y: Any, piece: Any = 0, **style: Any) -> Mark:
    """Return a line, which stops between pieces."""
    return mark("path", {"x": x, "y": y}, {"piece": piece}, **style)


def bars(x: Any, y: Any, xend: Any, yend: Any, widest: float = 1.2, **style: Any) -> Mark:
    """Return straight lines such as intervals, which are thinner where there are many."""
    size = min(max(60 / max(np.size(x), 1), 0.15), widest)
    return mark("segment", {"x": x, "y": y, "xend": xend, "yend": yend}, **{"size": size, **style})


def ribbon(x: Any, lower: Any, upper: Any, piece: Any = 0, **style: Any) -> Mark:
    """Return a shade between two lines, which stops between pieces."""
    return mark("ribbon", {"x": x, "ymin": lower, "ymax": upper}, {"piece": piece}, **style)


def texts(x: Any, y: Any, labels: Any, **style: Any) -> Mark:
    """Return texts, which are never read as mathematics."""
    return mark("text", {"x": x, "y": y}, {"label": np.array(labels, object)}, size=FONT, **style)


def guide(axis: str, at: Any, **style: Any) -> Mark:
    """Return grey lines across the whole panel, at these values of "x" or "y"."""
    return mark("vline" if axis == "x" else "hline", {axis: at}, size=0.9, color=GREY, **style)
