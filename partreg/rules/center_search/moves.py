"""Two ways out of a fixed point of Lloyd's iteration: moving centres, and moving single points."""

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import in_pieces, kernel
from partreg.rules.center_search.lloyd import Clusters, lloyd
from partreg.rules.center_search.sample import Cloud

_NEIGHBOURS = 12
_MOST_SWEEPS = 30


def relocate_centers(
    cloud: Cloud, best: Clusters, tolerance: float, rounds: int, rng: np.random.Generator
) -> Clusters:
    """Split the worst cells and merge as many cheap pairs, for as long as the cost falls.

    A round that gains little halves the number of centres that the next one moves.
    """
    moved = len(best.mass) // 6 + 1
    for _ in range(rounds):
        moved = min(moved, len(cloud) - len(best.mass), int(np.count_nonzero(best.squares)))
        # So few cells of average cost could not gain enough to matter.
        if moved <= 5 * tolerance * len(best.mass):
            break
        more = lloyd(cloud, _split(best, moved, cloud.unit, rng), 10 * tolerance)
        trial = lloyd(cloud, _merge(more, len(best.mass), cloud.unit), tolerance)
        if trial.cost > best.cost * (1 - 2 * tolerance):
            moved //= 2
        if trial.cost < best.cost * (1 - 1e-6):
            best = trial
    return best


def _split(clusters: Clusters, count: int, unit: Floats, rng: np.random.Generator) -> Floats:
    """Return the means, with those of the worst cells replaced by two on either side."""
    worst = np.argsort(-clusters.squares, kind="stable")[:count]
    spread = np.sqrt(clusters.squares[worst] / clusters.mass[worst] / len(unit))
    step = 0.3 * spread * rng.normal(size=(len(unit), count)) / unit[:, np.newaxis]
    centers = np.hstack([clusters.means, clusters.means[:, worst] + step])
    centers[:, worst] -= step
    return np.ascontiguousarray(centers)


def _merge(clusters: Clusters, cells: int, unit: Floats) -> Floats:
    """Return ``cells`` means, merging the disjoint pairs of cells that add least to the cost."""
    means, mass = clusters.means.copy(), np.maximum(clusters.mass, np.finfo(float).tiny)
    while (surplus := len(mass) - cells) > 0:
        distance, neighbour = _neighbours(means, unit)
        share = mass[neighbour] / (mass[neighbour] + mass[:, np.newaxis])
        added = mass[:, np.newaxis] * share * distance**2
        cheapest = np.unravel_index(np.argsort(added, axis=None, kind="stable"), added.shape)
        free, stays = np.ones((2, len(mass)), dtype=bool)
        # Each pair is listed twice, in an order that rounding decides: its lower cell survives.
        for a, b in np.sort([cheapest[0], neighbour[cheapest]], axis=0).T:
            if a != b and free[a] and free[b]:
                mass[a] += mass[b]
                means[:, a] += (means[:, b] - means[:, a]) * (mass[b] / mass[a])
                free[a] = free[b] = stays[b] = False
                if not (surplus := surplus - 1):
                    break
        means, mass = means.compress(stays, axis=1), mass[stays]
    return means


def _neighbours(means: Floats, unit: Floats) -> tuple[Floats, Integers]:
    """Return the distances to the few centres nearest each, itself included, and their numbers."""
    from scipy.spatial import KDTree

    scaled = (means - means[:, :1]).T * unit
    tree, ranks = KDTree(scaled), range(1, min(_NEIGHBOURS, len(scaled)) + 1)
    # Ctrl-C is seen only between queries.
    found = [
        tree.query(scaled[piece], ranks) for piece in in_pieces(len(scaled), len(scaled) // 64)
    ]
    distance, neighbour = map(np.concatenate, zip(*found, strict=True))
    return distance, neighbour


def transfer_points(cloud: Cloud, clusters: Clusters) -> Floats:
    """Move single points between cells while that lowers the cost, and return the means.

    This is Hartigan's test. It allows for the shift in both means, so it finds gains that
    Lloyd's iteration misses when cells hold few points.
    """
    means, neighbour = clusters.means.T.copy(), _neighbours(clusters.means, cloud.unit)[1]
    cell, mass = clusters.cell.copy(), clusters.mass.copy()
    for _ in range(_MOST_SWEEPS):
        if not _sweep(cloud.points, cloud.weights, cloud.unit, neighbour, cell, means, mass):
            break
    return means.T.copy()


@kernel
def _sweep(
    points: Floats,
    weights: Floats,
    unit: Floats,
    neighbour: Integers,
    cell: Integers,
    means: Floats,
    mass: Floats,
) -> bool:
    """Offer each point to the cells near its own, and return whether any moved."""
    moved = False
    for i in range(len(cell)):
        home, weight = cell[i], weights[i]
        if mass[home] - weight < 1e-6 * mass[home]:
            continue
        saved, least, target = 0.0, np.inf, home
        for other in neighbour[home]:
            distance = 0.0
            for axis in range(len(unit)):
                distance += ((points[axis, i] - means[other, axis]) * unit[axis]) ** 2
            added = distance * mass[other] / (mass[other] + weight)
            if other == home:
                saved = distance * mass[home] / (mass[home] - weight)
            elif added < least:
                least, target = added, other
        if least < saved * (1 - 1e-6):
            mass[home] -= weight
            mass[target] += weight
            for axis in range(len(unit)):
                at = points[axis, i]
                means[home, axis] -= (at - means[home, axis]) * weight / mass[home]
                means[target, axis] += (at - means[target, axis]) * weight / mass[target]
            cell[i], moved = target, True
    return moved
