"""What a saved fit holds, and the analysis that is read back from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Flags, Floats
from partreg.data.expression import Expression
from partreg.data.sample import Sample
from partreg.data.schema import Schema, Terms
from partreg.data.variables import Variable
from partreg.fits.basis import Basis
from partreg.fits.controls import Controls
from partreg.fits.design import build_design
from partreg.fits.effects import Effects
from partreg.fits.glm import Glm
from partreg.fits.least_squares import LeastSquares
from partreg.fits.matrices import Symmetric
from partreg.fits.quantile import Quantile
from partreg.fits.separation import Separation
from partreg.inference.covariance import Uncertainty
from partreg.inference.error_types import ErrorType
from partreg.inference.estimate import Curve, Estimate, Spread
from partreg.inference.freedom import Freedom
from partreg.inference.units import Units
from partreg.moments.cells import CellMoments
from partreg.partitions.grid import GridPartition
from partreg.partitions.intervals import IntervalPartition
from partreg.partitions.levels import LevelPartition
from partreg.partitions.slabs import SlabPartition
from partreg.partitions.tree import TreePartition
from partreg.partitions.voronoi import VoronoiPartition
from partreg.results.analysis import Analysis, Observations, Record, RowsNotSavedError, Settings
from partreg.results.cell_tables import diagnostic_table
from partreg.rules.guarantees import Guarantee
from partreg.storage.archive import File, write_archive
from partreg.storage.expressions import without_code
from partreg.storage.values import Encoder

# The names and fields of these are the file format: changing one needs a new version of it.
RECORDS = (
    *(Schema, Terms, Expression, Variable, Sample, Settings, Record, Guarantee, ErrorType),
    *(IntervalPartition, LevelPartition, SlabPartition, GridPartition, VoronoiPartition),
    *(TreePartition, CellMoments, Basis, Controls, Effects, LeastSquares, Glm, Quantile),
    *(Curve, Uncertainty, Symmetric, Freedom, Separation),
)
_STORED_AS_THEY_ARE = (
    *("partition", "at", "settings", "errors", "record", "loss", "effect_values"),
    *("has_exposure", "rank", "clip", "deviances"),
)


@dataclass(frozen=True)
class ModelNames:
    """What a loaded or unpickled fit keeps of its model. See ``PartitionRegression``."""

    formula: str | None
    endog_names: str
    exog_names: list[str]
    variables: tuple[Variable, ...]


def map_expressions(schema: Schema, change: Callable[[Expression], Expression]) -> Schema:
    """Return a schema with each of its expressions changed."""
    sides = {name: getattr(schema, name) for name in ("predictors", "controls", "effects")}
    changed: dict[str, Any] = {
        name: replace(terms, expressions=tuple(map(change, terms.expressions)))
        for name, terms in sides.items()
    }
    return replace(schema, **changed)


def _stored_correction(analysis: Analysis) -> dict[str, Any] | str:
    """Return the bias-corrected fit, or the reason that there is none."""
    try:
        estimate = analysis.corrected
        pointwise, uniform = estimate.pointwise.uncertainty, estimate.uniform.uncertainty
    except ValueError as error:
        return str(error)
    return {"curve": estimate.curve, "pointwise": pointwise, "uniform": uniform}


def _stored(analysis: Analysis, formula: str | None, keep_data: bool) -> dict[str, Any]:
    main, moments = analysis.main, analysis.moments
    # The least and greatest y of a cell are two rows' own values, and nothing saved needs them.
    blank = np.full((1, len(moments.count)), np.nan)
    low, high = (np.vstack([ends[:-1], blank]) for ends in (moments.low, moments.high))
    record = analysis.record
    observations = analysis.observations if keep_data else None
    if observations and type(observations.everything) is not Sample:
        raise ValueError("keep_data=True needs the rows in memory, and they are on Dask")
    return {name: getattr(analysis, name) for name in _STORED_AS_THEY_ARE} | {
        "formula": formula,
        "aliases": analysis.aliases,
        "schema": map_expressions(analysis.schema, lambda e: without_code(e, keep_data)),
        "controls": replace(analysis.controls, terms=Terms()),
        "effects": analysis.effects and replace(analysis.effects, terms=Terms()),
        "moments": replace(moments, low=low, high=high),
        "main": {
            "curve": main.curve,
            "pointwise": main.pointwise.uncertainty,
            "control_freedom": main.control_freedom,
        },
        "corrected": _stored_correction(analysis),
        "diagnostics": diagnostic_table(analysis),
        # Their rounding depends on the rows that chose the cells.
        "rules": analysis.rules if record.choosing else None,
        "rows": observations
        and [observations.everything, observations.estimating, observations.index],
    }


def save_fits(
    file: File,
    fits: Mapping[Any, Analysis],
    formula: str | None,
    by: str | None,
    keep_data: bool,
    set_aside: Mapping[Any, str] | None = None,
) -> None:
    """Write one fit, under the key None, or one for each group."""
    encode = Encoder(RECORDS)
    stored = {group: _stored(analysis, formula, keep_data) for group, analysis in fits.items()}
    content = {"by": by, "fits": stored, "set_aside": set_aside}
    write_archive(file, "results", encode(content), encode.arrays)


class _SavedEstimate(Estimate):
    def __init__(self, curve: Curve, control_freedom: Floats | None = None, **spreads: Any) -> None:
        self.curve = curve
        vars(self).update({name: Spread(curve, found) for name, found in spreads.items()})
        vars(self).update(control_freedom=control_freedom)


class SavedAnalysis(Analysis):
    """An analysis whose parts come from a file. Its rows, if saved, are refitted when needed."""

    def __init__(self, stored: Mapping[str, Any], schema: Schema) -> None:
        vars(self).update({name: stored[name] for name in _STORED_AS_THEY_ARE})
        self.schema, self.moments = schema, stored["moments"]
        self.controls = replace(stored["controls"], terms=schema.controls)
        self.effects = stored["effects"] and replace(stored["effects"], terms=schema.effects)
        self.main = _SavedEstimate(**stored["main"])
        self.aliases = stored.get("aliases", np.empty((0, 0)))
        self.diagnostics = stored["diagnostics"]
        if stored.get("rules"):
            self.rules = stored["rules"]
        self._correction = stored["corrected"]
        self._rows: tuple[Sample, Flags | None, pd.Index] | None = stored["rows"]

    @cached_property
    def corrected(self) -> Estimate:
        """The fit of one degree more."""
        if isinstance(self._correction, str):
            raise ValueError(self._correction)
        return _SavedEstimate(**self._correction)

    @cached_property
    def observations(self) -> Observations:  # type: ignore[override]
        """The rows behind the fit."""
        if self._rows is None:
            raise RowsNotSavedError(
                "this needs the rows, which the file does not hold. Save with keep_data=True"
            )
        everything, estimating, index = self._rows
        sample = (
            everything if estimating is None else everything.take(estimating).with_unit_weights()
        )
        degree, smoothness = self.settings.degree, self.settings.smoothness
        fit = self.loss.fit(build_design(self.schema, sample, self.partition, degree, smoothness))
        return Observations(fit, everything, estimating, index, Units.clusters_of(sample))
