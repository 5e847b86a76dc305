"""Predictors of several shapes for clustering, each of shape (d, n)."""


def _groups(rng, d, n):
    group = rng.choice(40, n, p=rng.dirichlet([0.5] * 40))
    return 10 * rng.normal(size=(d, 40))[:, group] + rng.normal(size=(d, n))


CLOUDS = {
    "uniform": lambda rng, d, n: rng.random((d, n)),
    "clustered": _groups,
    "heavy-tailed": lambda rng, d, n: rng.standard_t(2, (d, n)),
    "tied": lambda rng, d, n: rng.poisson(4, (d, n)).astype(float),
}
