import numpy as np
import pytest

from partreg.core.partitions.cube_table import cube_finder, distinct_cubes


@pytest.mark.parametrize("spacing", [1, 10**13], ids=["small block", "hashed"])
def test_cubes_are_found_as_in_a_dictionary(spacing):
    rng = np.random.default_rng(0)
    cubes = rng.integers(-3, 3, (3, 150)) * spacing
    stored = distinct_cubes(cubes)
    assert sorted(map(tuple, stored.T)) == sorted(set(map(tuple, cubes.T)))
    number = {tuple(cube): k for k, cube in enumerate(stored.T)}
    sought = np.hstack([rng.integers(-5, 5, (3, 3000)) * spacing, np.eye(3, dtype=int) << 50])
    expected = [number.get(tuple(cube), len(number)) for cube in sought.T]
    assert cube_finder(stored)(sought).tolist() == expected
