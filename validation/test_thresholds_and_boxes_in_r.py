"""k-thresholding, Gessaman's rule and cubes, against their definitions written out in R."""

import numpy as np
import pytest

import partreg as pr
from validation.live_r import r

DEFINITIONS = """
k_threshold <- function(x, mass, k) {
  cell <- integer(length(x)); current <- 1; total <- 0
  for (value in sort(unique(x))) {
    cell[x == value] <- current
    total <- total + sum(mass[x == value])
    if (total >= k) { current <- current + 1; total <- 0 }
  }
  cell
}

# Part j ends at the first point where the running mass reaches j / k of the total.
equal_parts <- function(x, mass, k) {
  before <- sapply(x, function(value) sum(mass[x < value]))
  (before * k) %/% sum(mass)
}

gessaman <- function(x, mass, k) {
  cell <- rep(0, nrow(x))
  for (axis in seq_len(ncol(x))) {
    for (rows in split(seq_along(cell), cell)) {
      cell[rows] <- cell[rows] * k + equal_parts(x[rows, axis], mass[rows], k)
    }
  }
  cell
}

cubes <- function(x, width, offset) {
  index <- floor(sweep(sweep(x, 2, offset), 2, width, "/"))
  interaction(as.data.frame(index), drop = TRUE, lex.order = TRUE)
}

summarise <- function(cell, y, w) {
  cell <- factor(cell)
  means <- as.vector(tapply(w * y, cell, sum) / tapply(w, cell, sum))
  list(cell = as.integer(cell) - 1, mean = means)
}
"""


def sample(n, d, weighted):
    rng = np.random.default_rng([n, d])
    x = rng.normal(size=(n, d))
    weights = rng.uniform(0.5, 2, n) if weighted else np.ones(n)
    return x, np.sin(x.sum(axis=1)) + rng.normal(size=n), weights / weights.mean()


def assert_agrees(rule, cells_in_r, x, y, w):
    expected = r(f"{DEFINITIONS}\nsummarise({cells_in_r}, y, w)", x=x, y=y, w=w)
    result = pr.PartitionRegression(y, x, partition=rule, weights=w).fit()
    np.testing.assert_array_equal(result.apply(x), expected["cell"])
    np.testing.assert_allclose(result.cells["estimate"], expected["mean"], atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize(
    ("weight", "in_r"),
    [(None, "1"), (np.exp, "exp(y)"), (lambda y: 1 + 4 * (y > 0), "(1 + 4 * (y > 0))")],
)
def test_k_threshold(weight, in_r, decimals, weighted):
    x, y, w = sample(700, 1, weighted)
    rule = pr.KThreshold(37.5, weight)
    assert_agrees(rule, f"k_threshold(x[, 1], w * {in_r}, 37.5)", x.round(decimals), y, w)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d", "cells"), [(500, 1, 7), (900, 2, 6), (1013, 2, 5), (997, 3, 3)])
@pytest.mark.parametrize(("weight", "in_r"), [(None, "1"), (lambda y: 1 + abs(y), "(1 + abs(y))")])
def test_gessaman(weight, in_r, n, d, cells, weighted):
    rule = pr.Gessaman(cells, weight)
    assert_agrees(rule, f"gessaman(x, w * {in_r}, {cells})", *sample(n, d, weighted))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("d", "rule", "in_r"),
    [
        (1, pr.Cubic(0.3, 0.1), "0.3, 0.1"),
        (2, pr.Cubic((0.5, 0.8), (-7, 0.33)), "c(0.5, 0.8), c(-7, 0.33)"),
        (4, pr.Cubic(1.1), "rep(1.1, 4), apply(x, 2, min)"),
    ],
)
def test_cubes(d, rule, in_r, weighted):
    assert_agrees(rule, f"cubes(x, {in_r})", *sample(800, d, weighted))
