"""Stable sequences. R holds each one's whole state, so that they are values like any other."""

from typing import Any

import pandas as pd

from partreg import StableSequence
from r_bridge.queries import flattened, read

Stored = dict[str, Any]


def restore(stored: Stored) -> StableSequence:
    """Return the sequence that an R object holds."""
    return StableSequence.from_state(stored["state"], stored.get("variation"))


def start(constructor: str | None, **options: Any) -> dict[str, Any]:
    """Return the state of a sequence with no points."""
    make: Any = StableSequence if constructor is None else getattr(StableSequence, constructor)
    return make(**options).state()


def update(stored: Stored, points: pd.DataFrame) -> dict[str, Any]:
    """Return the state after more points."""
    return restore(stored).update(points["x"], points["y"]).state()


def merge(stored: Stored, other: Stored) -> dict[str, Any]:
    """Return the state of two sequences together."""
    return restore(stored).merge(restore(other)).state()


def predict(stored: Stored, points: pd.DataFrame) -> Any:
    """Return the estimate at each x."""
    return restore(stored).predict(points["x"])


def discrepancy(stored: Stored, other: Stored) -> pd.DataFrame:
    """Return the largest differences over intervals between two sequences."""
    return restore(stored).discrepancy(restore(other)).rename_axis("measure").reset_index()


def member(stored: Stored, name: str, **options: Any) -> Any:
    """Return an attribute of the sequence, or what a method returns."""
    found = read(restore(stored), name, options)
    return flattened(found) if isinstance(found, pd.DataFrame) else found
