import numpy as np
import pytest
from numpy.testing import assert_allclose

from partreg.core.solvers.basis import Basis
from partreg.core.solvers.matrices import Blocks
from partreg.core.solvers.rows import Rows, entry_matrix


@pytest.mark.parametrize("ordered", [False, True])
def test_products_equal_those_of_the_dense_matrix(ordered):
    rng, n = np.random.default_rng(0), 3001
    cell = rng.integers(0, 4, n, dtype=np.int32)
    if ordered:
        cell.sort()
        cell[100] = 3
    # A numeric control, a factor with three levels, and another numeric control.
    index = np.array([np.zeros(n), rng.integers(1, 4, n), np.full(n, 4)], dtype=np.int32)
    columns = np.arange(8, dtype=np.int32).reshape(4, 2)
    basis = Basis(np.array([[0], [1]]), np.zeros((1, 4)), np.ones((1, 4)), columns)
    rows = Rows(basis, cell, rng.normal(size=(2, n)), index, rng.normal(size=(3, n)), 5)
    dense, weights, coefficients = (
        entry_matrix(*rows.entries(), 13).toarray(),
        rng.random(n),
        rng.normal(size=13),
    )
    gram = dense.T @ (dense * weights[:, np.newaxis])
    blocks = Blocks(gram[columns[..., None], columns[:, None]], gram[columns, 8:], gram[8:, 8:])
    assert_allclose(rows.times(coefficients), dense @ coefficients, atol=1e-12)
    assert_allclose(rows.project(weights), weights @ dense, atol=1e-10)
    assert_allclose(rows.gram(weights).assemble(basis).toarray(), gram, atol=1e-10)
    assert_allclose(rows.quadratic(blocks), ((dense @ gram) * dense).sum(axis=1))


def test_many_numeric_controls_give_their_cross_products():
    rng, cell = np.random.default_rng(0), np.zeros(50, dtype=np.int32)
    basis = Basis(np.array([[0]]), np.zeros((1, 1)), np.ones((1, 1)), np.zeros((1, 1), np.int32))
    index, value = np.indices((9, 50), dtype=np.int32)[0], rng.normal(size=(9, 50))
    weights = rng.random(50)
    found = Rows(basis, cell, np.ones((1, 50)), index, value, 9).gram(weights)
    assert_allclose(found.controls, np.einsum("ai,bi,i", value, value, weights))
