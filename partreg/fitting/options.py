"""A model's options, checked and gathered."""

from dataclasses import dataclass
from typing import Any

from partreg.core.solvers.base import Loss
from partreg.core.solvers.basis import MAX_DEGREE
from partreg.core.solvers.glm import Glm
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.quantile import Quantile
from partreg.core.support.checks import fraction, one_of, positive_number, whole_number


@dataclass(frozen=True)
class Settings:
    """The options that still matter once the cells are chosen. See ``PartitionRegression``."""

    degree: int = 0
    smoothness: int = 0
    truncate: str | float | None = "range"
    empty: str = "nearest"
    seed: int = 0
    # Files of format 1 lack this field, and hold the correction on the cells.
    correction: str | None = "cells"
    keep_missing: bool = False


def read_settings(
    degree: Any, smoothness: Any, truncate: Any, empty: Any, seed: Any, correction: Any
) -> Settings:
    """Check the options of the fit in each cell."""
    degree = whole_number("degree", degree, least=0, most=MAX_DEGREE)
    smoothness = whole_number("smoothness", smoothness, least=0)
    if smoothness > degree:
        raise ValueError(f"smoothness={smoothness} needs degree={smoothness} or more, not {degree}")
    if truncate is None or isinstance(truncate, str):
        one_of("truncate", truncate, ("range", "cell", None))
    else:
        truncate = positive_number("truncate", truncate)
    empty = one_of("empty", empty, ("nearest", "nan", "zero"))
    seed = whole_number("seed", seed, least=0)
    correction = one_of("correction", correction, (None, "cells"))
    return Settings(degree, smoothness, truncate, empty, seed, correction)


def read_loss(family: Any, quantile: Any) -> Loss:
    """Return what the options ask to minimise."""
    if quantile is not None:
        return Quantile(fraction("quantile", quantile))
    if family is None:
        return LeastSquares()
    return family if isinstance(family, Loss) else Glm.of(family)
