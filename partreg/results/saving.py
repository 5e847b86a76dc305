"""What a file keeps of a fit, so that it can answer without the rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from partreg.bands.correcting import without_smoothing
from partreg.core.data.sample import Sample
from partreg.core.data.variables import is_line
from partreg.fitting.estimation import Estimation, or_reason
from partreg.fitting.fitted import NO_ROWS, Fitted, Unavailable
from partreg.fitting.polynomial import fit_polynomial
from partreg.fitting.rows import SavedRows
from partreg.jumps.table import jumps
from partreg.results.tasks import SAVED_PARTS


def _whole(estimation: Estimation, **given: Any) -> Fitted:
    """Return the fitted value with every part measured or given, and those inside it likewise."""
    if given:
        estimation = estimation.of(estimation.fitted.with_parts(**given))
    fitted = estimation.measured(*SAVED_PARTS)
    return fitted.with_inner(lambda inner: _whole(estimation.of(inner), **given))


def _line(estimation: Estimation) -> Fitted:
    # The line's correction is left out: it would cost as much as the fit's own, which is kept.
    left_out = {"correction": Unavailable(NO_ROWS), "inner_extent": None}
    return _whole(fit_polynomial(estimation, 1), **left_out)


def _without_telling_levels(fitted: Fitted, rows: Sample) -> Fitted:
    """Forget the names and the effects of absorbed levels whose rows all have the same y."""
    effects = fitted.effects
    assert effects is not None and rows.effects is not None
    levels = effects.levels(rows.effects)
    by_level = pd.Series(np.tile(rows.y, len(levels))).groupby(levels.ravel())
    varies = (by_level.min() < by_level.max()).reindex(range(len(effects)), fill_value=False)
    terms, loss = effects.naming_only(varies.to_numpy()), fitted.loss
    return fitted.having(
        schema=replace(fitted.schema, effects=terms),
        effects=replace(effects, terms=terms),
        effect_values=np.where(varies, np.asarray(fitted.effect_values), np.nan),
        loss=loss.with_separated_levels(None),
    )


def _without_rows(fitted: Fitted, estimation: Estimation) -> Fitted:
    """Leave out what would show a row's y, and what is of no use without the rows."""
    fitted = fitted.with_inner(partial(_without_rows, estimation=estimation))
    if fitted.effects is not None:
        fitted = _without_telling_levels(fitted, estimation.fit.design.sample)
    return without_smoothing(fitted)


def saved(estimation: Estimation, keep_data: bool) -> tuple[Fitted, SavedRows | None]:
    """Return what a file holds: the fitted value with every part, and the rows if they are kept."""
    if keep_data:
        return _whole(estimation), SavedRows.of(estimation.rows)
    if not estimation.has_rows:
        return estimation.fitted, None
    fitted = _whole(estimation)
    if is_line(fitted.variables):
        line = or_reason(_line, estimation)
        fitted = fitted.with_parts(jumps=jumps.measure(estimation), line=line)
    return _without_rows(fitted, estimation), None
