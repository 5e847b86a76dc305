"""A kind of plot, and the steps from its options to a frame and a scene."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from partreg.plots.scene import Panel, Scene, scene_of


class Kind(NamedTuple):
    """How one kind of plot is made. The options of ``data`` and ``view`` are the plot's."""

    data: Callable[..., Any]
    panel: Callable[[pd.DataFrame], Panel]
    # Returns more ``attrs`` from the frame of all groups, which share one view.
    view: Callable[..., dict[str, Any]] = lambda _: {}


def _taken(function: Callable[..., Any]) -> list[str]:
    """Return a function's options, which are its parameters that have defaults."""
    parameters = inspect.signature(function).parameters
    return [name for name, found in parameters.items() if found.default is not found.empty]


def plot_frame(name: str, kind: Kind, source: Any, options: dict[str, Any]) -> Any:
    """Return a kind's data, without its view. Refuse options that it does not know."""
    own = _taken(kind.data)
    known = own + _taken(kind.view)
    if unknown := [option for option in options if option not in known]:
        raise TypeError(f"kind={name!r} has no option {unknown[0]!r}; it has {known}")
    return kind.data(source, **{option: options[option] for option in own if option in options})


def with_view(name: str, kind: Kind, frame: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    """Return a frame whose ``attrs`` name its kind and give its view."""
    frame.attrs["kind"] = name
    frame.attrs |= kind.view(frame, *map(options.get, _taken(kind.view)))
    return frame


def kind_scene(kinds: Mapping[str, Kind], frame: pd.DataFrame, overlaid: bool = True) -> Scene:
    """Return the scene of a ``plot_data``. Only groups' curves can be overlaid."""
    name = frame.attrs["kind"]
    return scene_of(frame, kinds[name].panel, overlaid and name == "curve")
