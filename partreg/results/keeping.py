"""What a file keeps of a fit, so that it can answer without the rows."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from partreg.data.variables import is_line
from partreg.estimation.fitted import NO_ROWS, Fitted
from partreg.results.jumps import estimate_jumps
from partreg.results.measuring import Measuring
from partreg.results.polynomial import fit_polynomial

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


def complete(results: Measuring, keep_data: bool) -> Fitted:
    """Return the fitted value with every part measured, and the answers that need the rows."""
    fitted = _whole(results)
    if keep_data or not results.has_rows or not is_line(fitted.variables):
        return fitted
    jumps, line = (_answer_or_reason(question, results) for question in (estimate_jumps, _line))
    return fitted.having(jumps=jumps, line=line)
