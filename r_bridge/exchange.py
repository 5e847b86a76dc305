"""Whole objects, to and from R and partreg's files. ``package/R/exchange.R`` is the other end."""

from typing import Any

import pandas as pd

import partreg
from r_bridge import fits, sequences


def as_parts(value: Any) -> dict[str, Any]:
    """Return the parts from which R builds a fit, a stable sequence or a frame."""
    if isinstance(value, partreg.Results | partreg.GroupedResults):
        return {"fit": fits.adopt(value)}
    if isinstance(value, partreg.StableSequence):
        if "variation" not in (state := value.state()):
            raise ValueError("a sequence whose bound is a Python function cannot move to R")
        return {"sequence": state}
    if isinstance(value, pd.DataFrame):
        labelled = value.index.inferred_type == "string" and value.index.is_unique
        return {"frame": value, "labels": value.index if labelled else None}
    raise TypeError(f"expected a fit, a StableSequence or a DataFrame, not {type(value).__name__}")


def as_object(parts: dict[str, Any]) -> Any:
    """Return the fit, stable sequence or frame that R has described."""
    if "fit" in parts:
        return fits.find(**parts["fit"])
    if "sequence" in parts:
        return sequences.restore(parts["sequence"])
    frame = parts["frame"].copy()
    return frame.set_axis(parts["labels"].iloc[:, 0].tolist()) if "labels" in parts else frame


def write(parts: dict[str, Any], path: str, keep_data: bool) -> None:
    """Save a fit or a sequence in partreg's file format."""
    as_object(parts).save(path, keep_data=keep_data)


def read(path: str, variation: Any, trusted: bool) -> dict[str, Any]:
    """Load a fit or a sequence from partreg's file format."""
    value = partreg.load(path, variation=variation, trusted=trusted)
    if isinstance(value, partreg.StableSequence):
        return {"sequence": value.state()}
    return {"fit": fits.adopt(value)}
