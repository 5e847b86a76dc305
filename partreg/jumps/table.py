"""The table of discontinuities at a fit's breaks."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.data.reading import name_of
from partreg.core.data.sample import Sample
from partreg.core.data.schema import require_finite
from partreg.core.data.tables import Table
from partreg.core.data.variables import Variable, read_variable
from partreg.core.moments.atoms import Atoms, atoms_of
from partreg.core.support.arrays import Floats
from partreg.core.support.checks import fraction, positive_number, whole_number
from partreg.core.support.parallel import serial_blas
from partreg.fitting.estimation import Estimation, Part, or_reason
from partreg.fitting.fitted import Fitted, Unavailable
from partreg.fitting.rows import InputRows
from partreg.jumps.bandwidths import Neighbourhood
from partreg.jumps.local import TooFewRowsError
from partreg.jumps.robust import Cutoff, NoFirstStageError

_MAX_DERIV = 2


def _require_supported(fitted: Fitted) -> None:
    if not len(fitted.breaks):
        raise ValueError("jump needs a cutoff. Fit with partition=EqualCount(breaks=[...])")
    if fitted.schema.treatment is not None:
        raise ValueError("jump cannot go with treatment=. Give the treatment as jump(fuzzy=...)")
    if fitted.effects is not None:
        names = " + ".join(f"C({name})" for name in fitted.effects.names)
        raise ValueError(
            f"jump cannot absorb effects from the few rows beside a cutoff. Leave absorb= out, or "
            f"pass controls={names!r}"
        )
    if fitted.has_exposure or not fitted.loss.is_mean:
        raise ValueError("jump concerns the mean of y, so it cannot go with quantile= or exposure=")
    if fitted.provenance.strata:
        raise ValueError("jump has no errors for strata=. Leave it out, and keep cluster=")
    if fitted.errors.name == "nonrobust":
        raise ValueError("jump has only robust errors. Leave cov_type='nonrobust' out")


def _width(name: str, value: Any, variable: Variable) -> float:
    """Return a bandwidth in the predictor's units, which for dates are days."""
    if variable.kind != "number" and not isinstance(value, int | float):
        value = pd.Timedelta(value) / pd.Timedelta(days=1)
    return positive_number(name, value)


def _frame_of(table: Table | None, fitted: Fitted, rows: InputRows) -> Table:
    """Return the caller's frame, if the model still refers to it and its rows have not moved."""
    if table is None:
        raise ValueError(
            "a copied or loaded fit has no frame in which to find fuzzy=. Pass the column itself, "
            "with a value for each row of the data"
        )
    sample = rows.data.in_memory()
    kept = sample.input_rows
    same = len(x := fitted.schema.predictors.encode(table)[0]) == len(rows.index)
    if not (same and np.allclose(x[kept], sample.x[0], rtol=1e-9, atol=0, equal_nan=True)):
        raise ValueError("the data has changed since the fit, so fuzzy= would not match. Fit again")
    return table


def _take_up(table: Table | None, fitted: Fitted, rows: InputRows, fuzzy: Any) -> Floats:
    """Return each fitted row's take-up: a number, or 1 for the second of two levels."""
    name = name_of("fuzzy", fuzzy)
    if isinstance(fuzzy, str):
        series = _frame_of(table, fitted, rows).column(fuzzy)
    else:
        series = Table(pd.DataFrame(index=rows.index)).aligned(name, fuzzy)
    variable, values = read_variable(name, series, flags="number")
    if len(variable.levels) > 2:
        raise ValueError(f"{name!r} must hold numbers or two levels, not {len(variable.levels)}")
    require_finite(name, values := values[rows.data.in_memory().input_rows])
    return values


def _in_time(sample: Sample, fitted: Fitted) -> Sample:
    """Give rows whose order is their time a period each, so that a window keeps its gaps."""
    if fitted.errors.name != "HAC" or sample.periods is not None:
        return replace(sample, positions=None)
    return replace(sample, periods=np.arange(sample.n, dtype=np.int32), positions=None)


def _distribution(data: Backend) -> Atoms:
    """Return the rows at each value of x, which the fit has already counted if it is unweighted."""
    sample = data.in_memory()
    if isinstance(data, InMemory) and sample.weights is None:
        return data.atoms
    return atoms_of(sample.x[0], sample.counts)


@serial_blas
def estimate_jumps(
    estimation: Estimation,
    table: Table | None = None,
    deriv: int = 0,
    fuzzy: Any = None,
    bandwidth: Any = None,
    bias_bandwidth: Any = None,
) -> Floats:
    """Return the fields of ``Jump`` in a row for each break, from the rows up to the next ones."""
    _require_supported(fitted := estimation.fitted)
    rows, variable = estimation.rows, fitted.variables[0]
    sample = _in_time(rows.data.in_memory("jump"), fitted)
    given = [
        None if value is None else _width(name, value, variable)
        for name, value in (("bandwidth", bandwidth), ("bias_bandwidth", bias_bandwidth))
    ]
    take_up = None if fuzzy is None else _take_up(table, fitted, rows, fuzzy)
    ends, x, found = np.r_[-np.inf, fitted.breaks, np.inf], sample.x[0], []
    for low, at, high in zip(ends, ends[1:], ends[2:], strict=False):
        own, taken, shown = sample, take_up, variable.format(np.array([at]))[0]
        if len(ends) > 3 or take_up is not None or fitted.partition.keeps_missing:
            kept = (x >= low) & (x < high) & (take_up is None or ~np.isnan(take_up))
            own, taken = sample.take(kept), None if take_up is None else take_up[kept]
        centred = replace(own, x=own.x - at, positions=None)
        cutoff = Cutoff(centred, taken, fitted.schema.controls, fitted.errors, deriv)
        try:
            main = for_bias = given[0] or 0.0
            if not main:
                atoms = _distribution(rows.data if own is sample else InMemory(own))
                main, for_bias = cutoff.bandwidths(Neighbourhood(atoms, at, deriv + 1))
            found.append(cutoff.jump(main, given[1] or for_bias))
        except TooFewRowsError as error:
            where = f"{variable.name} = {shown}"
            raise ValueError(f"too few rows beside the cutoff {where}: {error}") from None
        except NoFirstStageError:
            raise ValueError(
                f"{name_of('fuzzy', fuzzy)!r} does not jump at {variable.name} = {shown}"
            ) from None
    return np.array(found)


@Part
def jumps(estimation: Estimation) -> Floats | Unavailable:
    """Return the jumps under the default options, which a file without rows can then give."""
    return or_reason(estimate_jumps, estimation)


def jump_table(
    estimation: Estimation,
    table: Table | None,
    deriv: Any,
    fuzzy: Any,
    bandwidth: Any,
    bias_bandwidth: Any,
    alpha: Any,
) -> pd.DataFrame:
    """Return a row for each break. ``table`` is the caller's frame, which may hold ``fuzzy``."""
    fitted, alpha = estimation.fitted, fraction("alpha", alpha)
    deriv = whole_number("deriv", deriv, least=0, most=_MAX_DERIV)
    if not deriv and fuzzy is None and bandwidth is None and bias_bandwidth is None:
        found = jumps(estimation)
    else:
        found = estimate_jumps(estimation, table, deriv, fuzzy, bandwidth, bias_bandwidth)
    estimate, centre, se, main, for_bias, left, right = found.T
    margin = se * ndtri(1 - alpha / 2)
    columns = {
        "at": fitted.variables[0].decode(fitted.breaks),
        "estimate": estimate,
        "estimate_corrected": centre,
        "se": se,
        "ci_lower": centre - margin,
        "ci_upper": centre + margin,
        "pvalue": 2 * ndtr(-np.abs(centre / se)),
        "bandwidth": main,
        "bias_bandwidth": for_bias,
        "n_left": left.astype(np.int64),
        "n_right": right.astype(np.int64),
    }
    return pd.DataFrame(columns)
