"""Do intervals cover when y decides where cells close, with no sample split?"""

import numpy as np

import partreg as pr

WEIGHTS = {
    "1 + |y|": lambda y: 1 + np.abs(y),
    "exp(y)": np.exp,
    "1 + 9 (y > 0)": lambda y: 1 + 9 * (y > 0),
}


def k_threshold(weight, y):
    return pr.KThreshold(weight(y).sum() / 16, weight)


def gessaman(weight, y):
    return pr.Gessaman(4, weight)


def population_means(partition, amplitude):
    """Average ``amplitude * sin(6 x1)`` over each cell, for x uniform on the unit cube."""
    if partition.n_predictors == 1:
        low, high = np.append(0, partition.edges), np.append(partition.edges, 1)
    else:
        low, high = (corner[0].clip(0, 1) for corner in partition.boxes())
    return amplitude * (np.cos(6 * low) - np.cos(6 * high)) / (6 * (high - low))


def coverage(make_rule, weight, d, amplitude, replications, n=800):
    """Return the share of cells whose 95% interval covers the cell's population mean."""
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(replications):
        x = rng.random((n, d))
        y = amplitude * np.sin(6 * x[:, 0]) + rng.normal(size=n)
        result = pr.PartitionRegression(y, x, partition=make_rule(weight, y)).fit()
        lower, upper = np.asarray(result.conf_int()).T
        truth = population_means(result.partition, amplitude)
        # A last cell of one row has no interval.
        covered.extend(((lower <= truth) & (truth <= upper))[~np.isnan(lower)])
    return np.mean(covered)
