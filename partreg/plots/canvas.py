"""Drawing a scene with matplotlib."""

from typing import Any

import numpy as np

from partreg.plots.marks import COLORS, FONT, SYMBOLS, Mark
from partreg.plots.scales import tick_label
from partreg.plots.scene import Axis, Panel, Scene

_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MARKERS = dict(zip([*SYMBOLS, "ring", "cross"], "osD^vox", strict=True))
_MOST_ENTRIES_INSIDE = 6
_SERIES = "partreg-series-"


def _new_axes(scene: Scene) -> Any:
    """Return a flat array with an Axes for each panel, on a new figure."""
    from matplotlib import pyplot

    (rows, columns), count, first = scene.grid(), len(scene.panels), scene.panels[0]
    inches = np.max([panel.inches for panel in scene.panels], axis=0) * [columns, rows]
    shrink = 1 if first.y.rows or first.title is None else 0.72
    figure = pyplot.figure(figsize=inches * shrink, layout="constrained")
    axes = np.array([figure.add_subplot(rows, columns, place + 1) for place in range(count)])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    for ax in axes[1:]:
        ax.sharex(axes[0])
        if not first.y.rows:
            ax.sharey(axes[0])
    return axes


def _offset(axis: Axis) -> float:
    """Return what matplotlib adds to a scene's coordinates: its own number for 1970, if dates."""
    from matplotlib import dates

    return 0.0 if axis.epoch is None else dates.date2num(np.datetime64(0, "s"))


def _set_axis(ax: Any, name: str, axis: Axis, is_empty: bool) -> None:
    """Set an axis up. It keeps its scale if the user or an earlier plot has settled that."""
    from matplotlib import dates, ticker

    drawn, set_scale = getattr(ax, f"{name}axis"), getattr(ax, f"set_{name}scale")
    wanted = axis.scale.name
    if drawn.get_scale() == "log" and axis.limits[0] <= 0:
        # A log scale would hide part of this plot.
        set_scale("linear")
    elif is_empty and drawn.get_scale() == "linear" != wanted:
        set_scale(wanted, **({"linear_width": axis.scale.width} if wanted == "asinh" else {}))
        drawn.set_major_locator(ticker.FixedLocator(axis.ticks))
        drawn.set_minor_locator(ticker.NullLocator())
        drawn.set_major_formatter(tick_label)
    if axis.epoch is not None:
        drawn.axis_date(zone := axis.epoch.tz)
        drawn.set_major_formatter(dates.ConciseDateFormatter(drawn.get_major_locator(), tz=zone))
    elif axis.names is not None:
        font = {"fontsize": FONT} if axis.rows else {}
        drawn.set_ticks(axis.ticks, axis.names, rotation=90 * axis.turned, **font, **_LITERAL)
        if axis.rows:
            drawn.grid(color="0.92")
            drawn.set_tick_params(length=3.5 * any(axis.names))
            ax.set_axisbelow(True)
    elif drawn.get_scale() == "linear":
        # Large numbers have long labels, and so may a map's longitudes beside its colour bar.
        is_long = axis.tight or max(abs(axis.limits)) >= 1e5
        few = {"nbins": 5} if is_long and name == "x" else {}
        if few or axis.whole:
            ax.locator_params(name, integer=axis.whole, **few)
    if axis.tight:
        ax.margins(**{name: 0})
    if axis.rows:
        drawn.set_inverted(True)
    drawn.set_label_text(axis.title(drawn.get_scale()), **_LITERAL)


def _in_margin(ax: Any, side: str, room: float) -> dict[str, Any]:
    """Return the properties that place an artist in a margin."""
    from matplotlib import transforms

    start, edge = (-room, 0) if side == "left" else (0, 1)
    points = transforms.Affine2D().translate(start, 0).scale(1 / 72) + ax.figure.dpi_scale_trans
    across = points + transforms.ScaledTranslation(edge, 0, ax.transAxes)
    both = transforms.blended_transform_factory(across, ax.transData)
    return {"transform": both, "clip_on": False}


def _draw_polygons(ax: Any, at: dict[str, Any], fill: Axis, colors: Any) -> Any:
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection

    starts = np.flatnonzero(np.diff(at["piece"], prepend=-1))
    polygons = PolyCollection(
        np.split(np.column_stack([at["x"], at["y"]]), starts[1:]),
        array=at["value"][starts],
        cmap=colormaps.get_cmap(colors or "viridis").with_extremes(bad="0.85"),
        clim=fill.limits,
        # A cell may come in several pieces, between which no seam should show.
        edgecolors="face",
        linewidths=0.75,
    )
    ax.figure.colorbar(ax.add_collection(polygons), ax=ax).set_label(fill.label, **_LITERAL)
    return polygons


def _draw_mark(ax: Any, panel: Panel, mark: Mark, series: int, color: Any) -> Any:
    """Draw a mark, and return an artist that can stand for it in a legend."""
    offsets = {"x": 0 if mark.side else _offset(panel.x), "y": _offset(panel.y)}
    at = {n: v + offsets[n[0]] if n[0] in offsets else v for n, v in mark.points.items()}
    if panel.fill and mark.shape == "polygon":
        return _draw_polygons(ax, at, panel.fill, color)
    if "piece" in at:
        # matplotlib lifts the pen at NaN.
        gaps = np.flatnonzero(np.diff(at.pop("piece"))) + 1
        at = {name: np.insert(values, gaps, np.nan) for name, values in at.items()}
    style = {"color": mark.color or color or COLORS[series % len(COLORS)]}
    style |= {"alpha": mark.alpha} if mark.alpha < 1 else {}
    style |= _in_margin(ax, mark.side, panel.margins[mark.side]) if mark.side else {}
    pen: dict[str, Any] = {"linewidth": mark.size, "linestyle": mark.dash, **style}
    match mark.shape:
        case "point":
            marker = _MARKERS[mark.symbol or SYMBOLS[series % len(SYMBOLS)]]
            style |= {"fillstyle": "none"} if mark.symbol in ("ring", "cross") else {"mew": 0}
            return ax.plot(at["x"], at["y"], marker, markersize=mark.size, zorder=3, **style)[0]
        case "path":
            return ax.plot(at["x"], at["y"], **pen)[0]
        case "segment":
            from matplotlib.collections import LineCollection

            ends: Any = np.column_stack([at[name] for name in ("x", "y", "xend", "yend")])
            return ax.add_collection(LineCollection(ends.reshape(-1, 2, 2), **pen), autolim=False)
        case "ribbon":
            return ax.fill_between(at["x"], at["ymin"], at["ymax"], linewidth=0, **style)
        case "text":
            style |= {"va": "center", "size": mark.size, **_LITERAL}
            return [ax.text(*text, **style) for text in zip(*at.values(), strict=True)][-1]
    across, name = (ax.axhline, "y") if mark.shape == "hline" else (ax.axvline, "x")
    return [across(value, zorder=1, **pen) for value in at[name]][-1]


def _add_to_legend(ax: Any, entries: list[tuple[Any, str]], title: str | None) -> None:
    """Add (artist, label) pairs to the Axes' legend."""
    if (old := ax.get_legend()) is not None:
        texts = [text.get_text() for text in old.get_texts()]
        entries = [*zip(old.legend_handles, texts, strict=True), *entries]
    # A long legend would hide data wherever it stood inside the Axes.
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    place = beside if len(entries) > _MOST_ENTRIES_INSIDE else {"loc": "best"}
    # matplotlib drops a label that starts with an underscore, so the texts are set afterwards.
    legend = ax.legend(
        [artist for artist, _ in entries],
        ["?"] * len(entries),
        title=title,
        frameon=False,
        fontsize="small",
        **place,
        ncols=1 + len(entries) // 13,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **_LITERAL)
    legend.get_title().set(**_LITERAL)


def _draw_panel(ax: Any, panel: Panel, by: str | None, color: Any) -> None:
    """Draw a panel in colours that the Axes has not used, and keep in view what it held."""
    before, is_empty = ax.dataLim.get_points().copy(), not ax.has_data()
    used = sum(str(artist.get_gid()).startswith(_SERIES) for artist in ax.get_children())
    _set_axis(ax, "x", panel.x, is_empty)
    _set_axis(ax, "y", panel.y, is_empty)
    drawn = [(_draw_mark(ax, panel, m, used + m.series, color), m) for m in panel.marks]
    for series, artist in {mark.series: artist for artist, mark in drawn}.items():
        artist.set_gid(f"{_SERIES}{used + series}")
    low, high = np.transpose([axis.limits + _offset(axis) for axis in (panel.x, panel.y)])
    ax.dataLim.set_points(np.array([np.fmin(before[0], low), np.fmax(before[1], high)]))
    ax.autoscale_view()
    if entries := [(artist, mark.label) for artist, mark in drawn if mark.label is not None]:
        _add_to_legend(ax, entries, None if panel.title else by)
    if panel.title:
        ax.set_title(panel.title, fontsize="medium", **_LITERAL)


def draw(scene: Scene, ax: Any = None, color: Any = None) -> Any:
    """Draw a scene on the Axes or on a new figure. Return the Axes, or an array for panels."""
    axes = _new_axes(scene) if ax is None else np.ravel(ax)
    if len(axes) != (count := len(scene.panels)):
        raise ValueError(f"ax must hold {count} Axes, one for each panel of this plot")
    for one, panel in zip(axes, scene.panels, strict=True):
        _draw_panel(one, panel, scene.by, color)
    return axes if scene.panels[0].title else axes[0]
