"""A 0/1 response by cell: events, weights of evidence and information values."""

import numpy as np
import pandas as pd
from scipy.special import logit

from partreg.core.data.sample import Sample
from partreg.core.moments.grouping import group_sizes
from partreg.core.partitions.categories import LevelPartition
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.fitting.cell_tables import cell_frame
from partreg.fitting.estimation import Estimation, Part
from partreg.fitting.fitted import Fitted

# A rare cell has under this share of the rows, and is expected to hold under 1% of the rarer
# outcome, which is kept within these numbers.
_RARE_SHARE, _RARE_EVENTS = 0.05, (5, 100)


@Part
def trials(estimation: Estimation) -> Integers | None:
    """Return each cell's total of trials, if y counts successes."""
    if not estimation.fitted.provenance.trials:
        return None
    design = estimation.fit.design
    return group_sizes(design.cell, design.basis.cells, design.sample.outcomes)


@Part
def events(estimation: Estimation) -> Integers | None:
    """Count each cell's ones without their weights, if there are any and y lies from 0 to 1."""
    if not estimation.fitted.provenance.weights:
        return None
    design = estimation.fit.design
    if design.moments.low[-1].min() < 0 or design.moments.high[-1].max() > 1:
        return None

    def count(rows: Sample) -> tuple[Floats]:
        ones = rows.y * (1.0 if rows.outcomes is None else rows.outcomes)
        return (np.bincount(design.part(rows).cell, ones, design.basis.cells),)

    return np.rint(design.data.total(count)[0]).astype(int)


def is_binary(fitted: Fitted) -> bool:
    """Tell whether y counts trials, or is 0 or 1, as its variance in each cell then shows."""
    moments = fitted.moments
    rate, squares = moments.mean[-1], moments.squares[-1]
    expected = moments.weight * rate * (1 - rate)
    return bool(fitted.provenance.trials or np.allclose(squares, expected, rtol=1e-8, atol=0))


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


def _distinct(counts: Integers) -> Integers:
    """Undo any whole-number weight that all the rows of one outcome have, as it is no evidence."""
    is_telling = len(np.unique(counts)) > 2 and np.count_nonzero(counts) >= 20
    return counts // np.gcd.reduce(counts) if is_telling else counts


def _rare(fitted: Fitted, count: Integers, events: Integers) -> Flags:
    """Find the small cells whose own rate says little, unless a trend ties them to the others."""
    rarer, share = min(events.sum(), (count - events).sum()), count / count.sum()
    small = (share < _RARE_SHARE) & (share * rarer < np.clip(rarer / 100, *_RARE_EVENTS))
    if isinstance(fitted.partition.present, LevelPartition):
        return small
    rate, centers = events / count, fitted.centers[:, fitted.occupied]
    lacks = np.isnan(centers).all(axis=0)
    steps = np.diff(rate[~lacks][centers[0, ~lacks].argsort()])
    has_trend = len(centers) == 1 < len(steps) and ((steps >= 0).all() or (steps <= 0).all())
    return small & (lacks | (np.isin(rate, (0, 1)) & (not has_trend)))


def _pooled_rates(count: Integers, events: Integers, overall: float) -> Floats:
    """Shrink rare cells' rates to their common one, as far as they differ only by chance.

    This is Bühlmann's credibility. The common rate is itself shrunk to the overall one.
    """
    prior = _RARE_EVENTS[0] / min(overall, 1 - overall)
    common, cells = (events.sum() + prior * overall) / (count.sum() + prior), len(count)
    # Only pairs of rows in a cell can show that it differs, so one row alone never does.
    singles = events * (1 - common) ** 2 + (count - events) * common**2
    pairs = np.sum(((events - count * common) ** 2 - singles) / count) / (common * (1 - common))
    # Three standard errors come off, so that chance seldom tells the cells apart.
    excess = pairs - 3 * np.sqrt(2 * np.sum(1 - 1 / count))
    correlation = np.clip(excess / max(count.sum() - cells, 1), 0, 0.5)
    trust = count * correlation / (1 + (count - 1) * correlation)
    return common + trust * (events / count - common)


def scorecard(estimation: Estimation) -> pd.DataFrame:
    """Return the table that ``PartitionResults.scorecard`` describes."""
    fitted = estimation.fitted
    name, cells, moments = fitted.schema.response, fitted.occupied, fitted.moments
    if not is_binary(fitted):
        raise ValueError(f"a scorecard needs a response of 0 and 1, and {name} has other values")
    if fitted.is_adjusted:
        raise ValueError(
            "a scorecard counts the events in each cell, which would ignore the controls, effects, "
            "exposure or treatment. Fit without them, or read the adjusted rates in cells"
        )
    tried, counted = trials(estimation), events(estimation)
    count = (moments.count if tried is None else tried)[cells]
    weight, rate = moments.weight[cells], moments.mean[-1, cells]
    bad, good = weight * rate, weight * (1 - rate)
    if not (bad.any() and good.any()):
        raise ValueError(f"a scorecard needs both 0 and 1, but {name} is always {rate[0]:g}")
    woe = _evidence(bad, good, weight / count / 2)
    gaps = good / good.sum() - bad / bad.sum()
    ones = np.rint(count * rate).astype(int) if counted is None else counted[cells]
    cases = (hits := _distinct(ones)) + _distinct(count - ones)
    if 0 < (overall := hits.sum() / cases.sum()) < 1 and (rare := _rare(fitted, cases, hits)).any():
        pooled = _pooled_rates(cases[rare], hits[rare], overall)
        woe[rare] = logit(overall) - logit(pooled)
        gaps[rare] = cases[rare] / cases.sum() * (overall - pooled) / (overall * (1 - overall))
    columns = {"n": count, "events": ones, "rate": rate, "woe": woe, "iv": gaps * woe}
    return cell_frame(fitted, columns)
