"""The order in which one tree of a forest sees the levels of each category.

Levels in order of their means would let a category with many rare levels fit noise better than any
other predictor fits the signal. So each level gets a score drawn from the posterior of its mean,
under a one-way random-effects model. That follows the means as far as they differ by more than
chance, and is otherwise random.
"""

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel
from partreg.forests.one_tree import Predictors, SplitSettings
from partreg.trees.search.categories import level_runs, rearrange
from partreg.trees.search.mean_cost import summarise


@kernel
def score_levels(
    predictors: Predictors, search: SplitSettings, order: Integers, scores: Floats
) -> None:
    """Turn standard normal ``scores`` into posterior draws, and put the rows in their order."""
    y, weights = search.y, search.weights
    risk, center, mass = summarise(y, weights, order[0])
    for axis in range(len(predictors.x)):
        own = scores[predictors.levels[axis] : predictors.levels[axis + 1]]
        if len(own) == 0:
            continue
        rows, codes = order[predictors.starts[axis]], predictors.features[predictors.starts[axis]]
        bounds = level_runs(codes, rows)
        runs = len(bounds) - 1
        gaps, masses, drawn = np.empty(runs), np.empty(runs), np.empty(runs)
        within, room = 0.0, mass
        for run in range(runs):
            spread, mean, masses[run] = summarise(y, weights, rows[bounds[run] : bounds[run + 1]])
            gaps[run] = mean - center
            within += spread
            room -= masses[run] ** 2 / mass
        if runs in (1, len(rows)):
            noise = signal = 0.0
        else:
            noise = within / (len(rows) - runs)
            # Two standard errors come off, so that chance alone seldom orders the levels.
            chance = (runs - 1) * (1 + 2 * np.sqrt(2 / (runs - 1) + 2 / (len(rows) - runs)))
            signal = max(risk - within - chance * noise, 0.0) / room
        for run in range(runs):
            level = int(codes[rows[bounds[run]]])
            if signal > 0:
                trust = min(signal / (signal + noise / masses[run]), 1 - 1e-12)
                own[level] = trust * gaps[run] / np.sqrt(signal) + np.sqrt(1 - trust) * own[level]
            drawn[run] = own[level]
        rearrange(rows, bounds, drawn)
