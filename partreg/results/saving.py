"""What a file keeps of a fit, so that it can answer without the rows."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from partreg.core.data.sample import Sample
from partreg.core.data.variables import is_line
from partreg.core.solvers.glm import Glm
from partreg.fitting.estimation import Measuring
from partreg.fitting.fitted import NO_ROWS, Fitted
from partreg.fitting.polynomial import fit_polynomial
from partreg.jumps.table import estimate_jumps

_EVERY_PART = [field.name for field in fields(Fitted)]


def _answer_or_reason(question: Callable[[Measuring], Any], results: Measuring) -> Any:
    try:
        return question(results)
    except ValueError as error:
        return str(error)


def _whole(results: Measuring, **given: Any) -> Fitted:
    """Return the fitted value with every part measured or given, and its baseline likewise."""
    fitted = results.measured()
    if not results.has_rows:
        return results.measured(*_EVERY_PART)
    if given:
        results = Measuring(
            results.model, fitted.having(**given), results.input_rows, results.solved
        )
    baseline = fitted.baseline
    if baseline is not None:
        baseline = _whole(
            Measuring(results.model, baseline, results.input_rows, results.solved), **given
        )
    return results.measured(*_EVERY_PART).having(baseline=baseline)


def _line(results: Measuring) -> Fitted:
    # The line's correction is left out: it would cost as much as the fit's own, which is kept.
    line = Measuring(results.model, *fit_polynomial(results, 1))
    return _whole(line, correction=NO_ROWS, inner_extent=None)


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
        loss=replace(loss, unvarying=None) if isinstance(loss, Glm) else loss,
    )


def _without_rows(fitted: Fitted, results: Measuring) -> Fitted:
    """Leave out what would show a row's y, and what is of no use without the rows."""
    fitted = fitted.with_inner(partial(_without_rows, results=results))
    if fitted.effects is not None:
        fitted = _without_telling_levels(fitted, results.solved.fit.design.sample)
    if isinstance(found := fitted.correction, str) or (spline := found.spline) is None:
        return fitted
    if spline.smoothing is not None:
        spline = replace(spline, smoothing=sparse.diags_array(spline.smoothing.diagonal()).tocsr())
    return fitted.having(correction=replace(found, spline=spline))


def complete(results: Measuring, keep_data: bool) -> Fitted:
    """Return the fitted value with every part measured, and the answers that need the rows."""
    fitted = _whole(results)
    if keep_data or not results.has_rows:
        return fitted
    if is_line(fitted.variables):
        jumps, line = (_answer_or_reason(question, results) for question in (estimate_jumps, _line))
        fitted = fitted.having(jumps=jumps, line=line)
    return _without_rows(fitted, results)
