"""A 0/1 response by cell: events, weights of evidence and information values."""

import numpy as np
import pandas as pd

from partreg.estimation.fitted import Fitted
from partreg.results.cell_tables import cell_frame
from partreg.support.arrays import Floats


def is_binary(fitted: Fitted) -> bool:
    """Tell whether y counts trials, or is 0 or 1, as its variance in each cell then shows."""
    moments = fitted.moments
    rate, squares = moments.mean[-1], moments.squares[-1]
    expected = moments.weight * rate * (1 - rate)
    return fitted.trials is not None or bool(np.allclose(squares, expected, rtol=1e-8, atol=0))


def _evidence(events: Floats, others: Floats, half_row: Floats) -> Floats:
    """Return the log odds of a non-event in each cell, less those of all the rows.

    A cell of one kind gets half a row of the other, and no less extreme a value than any mixed one.
    """
    mixed = (events > 0) & (others > 0)
    odds = np.where(others > 0, others, half_row) / np.where(events > 0, events, half_row)
    overall = others.sum() / events.sum()
    odds = np.where(events > 0, odds, np.maximum(odds, odds[mixed].max(initial=overall)))
    odds = np.where(others > 0, odds, np.minimum(odds, odds[mixed].min(initial=overall)))
    return np.log(odds / overall)


def scorecard(fitted: Fitted) -> pd.DataFrame:
    """Return the table that ``PartitionResults.scorecard`` describes."""
    name, cells, moments = fitted.schema.response, fitted.occupied, fitted.moments
    if not is_binary(fitted):
        raise ValueError(f"a scorecard needs a response of 0 and 1, and {name} has other values")
    if fitted.is_adjusted or fitted.schema.treatment is not None:
        raise ValueError(
            "a scorecard counts the events in each cell, which would ignore the controls, effects, "
            "exposure or treatment. Fit without them, or read the adjusted rates in cells"
        )
    count = (moments.count if fitted.trials is None else fitted.trials)[cells]
    weight, rate = moments.weight[cells], moments.mean[-1, cells]
    events, others = weight * rate, weight * (1 - rate)
    if not (events.any() and others.any()):
        raise ValueError(f"a scorecard needs both 0 and 1, but {name} is always {rate[0]:g}")
    woe = _evidence(events, others, weight / count / 2)
    columns = {
        "n": count,
        "events": count * rate if fitted.provenance.weights else np.rint(count * rate).astype(int),
        "rate": rate,
        "woe": woe,
        "iv": (others / others.sum() - events / events.sum()) * woe,
    }
    return cell_frame(fitted, columns)
