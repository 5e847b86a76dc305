"""Every partition that a family induces on a few points, in exact arithmetic.

Nothing here uses partreg. Points are tuples of integers or fractions, and may repeat. A partition
is a frozenset of blocks, each a frozenset of distinct points.
"""

from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise, product

import z3


def induced(points, labels):
    blocks = {}
    for point, label in zip(points, labels, strict=True):
        blocks.setdefault(label, set()).add(point)
    return frozenset(map(frozenset, blocks.values()))


def intervals(points, k):
    """Cut the line at k - 1 or fewer of the points. Surplus intervals lie beyond the data."""
    return {
        induced(points, [sum(x > cut for cut in cuts) for (x,) in points])
        for count in range(k)
        for cuts in combinations({x for (x,) in points}, count)
    }


def shifted_cubes(points, widths):
    """A shift changes nothing until an edge crosses a point, so put an edge on each in turn."""
    shifts = product(*map(set, zip(*points, strict=True)))
    return {induced(points, [cube_of(p, shift, widths) for p in points]) for shift in shifts}


def cube_of(point, shift, widths):
    return tuple((x - c) // Fraction(h) for x, c, h in zip(point, shift, widths, strict=True))


def _feasible(unknowns, inequalities):
    """Decide whether lists of (coefficient, unknown) can all sum to more than 0."""

    def number(value):
        value = Fraction(value)
        return (
            f"(/ (- 0 {-value.numerator}) {value.denominator})"
            if value < 0
            else (f"(/ {value.numerator} {value.denominator})")
        )

    lines = [f"(declare-const {name} Real)" for name in unknowns]
    for terms in inequalities:
        products = " ".join(f"(* {number(value)} {name})" for value, name in terms)
        lines.append(f"(assert (> (+ {products}) 0))")
    solver = z3.SimpleSolver()
    solver.from_string("".join(lines))
    verdict = solver.check()
    assert verdict != z3.unknown
    return verdict == z3.sat


@cache
def _each_block_can_win(blocks):
    """Whether each block can have an affine function that is the greatest on all its points."""
    if len(blocks) > 2 and not all(
        _each_block_can_win(frozenset(pair)) for pair in combinations(blocks, 2)
    ):
        return False
    blocks = [[(1, *point) for point in block] for block in blocks]
    names = [[f"w{j}_{axis}" for axis in range(len(blocks[0][0]))] for j in range(len(blocks))]
    inequalities = [
        [*zip(point, own, strict=True), *zip([-x for x in point], rival, strict=True)]
        for block, own in zip(blocks, names, strict=True)
        for rival in names
        if rival is not own
        for point in block
    ]
    return _feasible(sum(names, []), inequalities)


def power_diagrams(points, k):
    """The partitions by the greatest of k affine functions.

    Minus a squared distance is affine up to a common term, on any scaling of the axes, so these
    include every nearest-centre partition. For k <= 3 there are no others. Tiny changes to the
    constant terms break every tie towards the lower index, so strict inequalities lose nothing.
    """
    found = {frozenset()}
    for point in sorted(set(points)):
        grown = {
            blocks - {block} | {block | {point}}
            for blocks in found
            for block in [*blocks, *[frozenset()] * (len(blocks) < k)]
        }
        found = set(filter(_each_block_can_win, grown))
    return found


def voronoi_on_the_line(points, k):
    """The runs for which increasing centres have their midpoints in the right gaps."""

    def possible(blocks):
        runs = sorted(sorted(x for (x,) in block) for block in blocks)
        centres = [f"c{j}" for j in range(len(runs))]
        inequalities = [[(1, "unit")]]
        for (left, right), (a, b) in zip(pairwise(runs), pairwise(centres), strict=True):
            inequalities += [
                [(1, b), (-1, a)],
                [(1, a), (1, b), (-2 * left[-1], "unit")],
                [(-1, a), (-1, b), (2 * right[0], "unit")],
            ]
        return _feasible(["unit", *centres], inequalities)

    # A centre with no points may sit in a gap and free its neighbours, so this can miss some
    # partitions with fewer than k blocks. It lists none that cannot be had.
    return set(filter(possible, intervals(points, k)))


def _splits(block, oblique):
    if oblique:
        return {halves for halves in power_diagrams(block, 2) if len(halves) == 2}
    block = list(block)
    return {
        induced(block, [point[axis] <= cut[axis] for point in block])
        for cut in block
        for axis in range(len(cut))
    }


def trees(points, k, oblique):
    """Split any leaf in any way, k - 1 times. A split may leave one side without points."""
    found = {frozenset([frozenset(points)])}
    splits = cache(lambda block: _splits(block, oblique))
    for _ in range(k - 1):
        found |= {
            leaves - {leaf} | halves
            for leaves in found
            for leaf in leaves
            for halves in splits(leaf)
        }
    return found
