"""A hash table that gathers a stream of points into the cells of one level.

Points enter one after another, so the contents are the same to the last bit however the stream
is cut into batches.
"""

import numpy as np

from partreg.core.dyadic.cells import EDGE, WEIGHT, DyadicCells, add_group
from partreg.core.dyadic.grid import EXACT_INTEGERS, FINEST, right_edge
from partreg.core.partitions.grid import whole_to_int
from partreg.core.support.arrays import Floats, read_only
from partreg.core.support.instructions import prefetch
from partreg.core.support.parallel import kernel, subroutine

DEFAULT_MAX_CELLS = 50_000
_HEADROOM = 100_000  # The most new cells provided for before they turn up.
_TILE, _AHEAD = 512, 20
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@subroutine(inline="always")
def _scramble(edge: float) -> np.uint64:
    bits = np.float64(edge).view(np.uint64)
    return ((bits ^ (bits >> np.uint64(32))) * _GOLDEN_RATIO) >> np.uint64(32)


@subroutine(inline="always")
def _home(slots: Floats, number: float) -> np.uint64:
    """Return a cell's number modulo the size, which packs a run of cells without collisions."""
    return np.uint64(whole_to_int(number) & (len(slots) - 1))


@subroutine(inline="always")
def find_slot(slots: Floats, edge: float, scale: float) -> np.uint64:
    """Return the slot that holds a cell, or the vacant one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    number = edge * scale
    slot = _home(slots, number) if abs(number) < EXACT_INTEGERS else _scramble(edge) & mask
    while slots[slot, EDGE] != edge and slots[slot, WEIGHT] > 0:
        slot = (slot + (_scramble(edge) >> np.uint64(7) | np.uint64(1))) & mask
    return slot


@kernel
def _place(slots: Floats, width: float, rows: Floats) -> None:
    for i in range(len(rows)):
        if rows[i, WEIGHT] > 0:
            slot = find_slot(slots, rows[i, EDGE], 1 / width)
            for column in range(4):
                slots[slot, column] = rows[i, column]


@kernel
def _absorb(slots: Floats, width: float, room: int, x: Floats, y: Floats) -> tuple[int, int]:
    """Add points, opening at most ``room`` cells. Return the points and cells added."""
    scale, opened = 1 / width, 0
    homes, edges = np.zeros(_TILE + _AHEAD, dtype=np.uint64), np.empty(_TILE)
    for start in range(0, len(x), _TILE):
        tile, values = x[start : start + _TILE], y[start : start + _TILE]
        for i in range(len(tile)):
            number = np.ceil(tile[i] * scale)
            # A vacant slot looks like the cell with edge 0, so that cell is always searched for.
            homes[i], edges[i] = _home(slots, number), number * width if number else np.nan
        for i in range(len(tile)):
            prefetch(slots, homes[i + _AHEAD] * np.uint64(4))
            # Most points find their cell at home.
            slot = homes[i]
            if slots[slot, EDGE] != edges[i]:
                edge = right_edge(tile[i], scale, width)
                slot = find_slot(slots, edge, scale)
                if slots[slot, WEIGHT] == 0:
                    if opened == room:
                        return start + i, opened
                    slots[slot, EDGE] = edge
                    opened += 1
            add_group(slots, slot, 1.0, values[i], 0.0)
    return len(x), opened


class CellTable:
    """Cells that take in points.

    Parameters
    ----------
    cells : DyadicCells
        The level, and what the table starts with.
    """

    def __init__(self, cells: DyadicCells) -> None:
        self.level, self.occupied = cells.level, len(cells)
        self.width = 2.0**-cells.level
        self.slots = cells.rows

    @classmethod
    def empty(cls, level: int = FINEST) -> "CellTable":
        """Return a table with no points."""
        return cls(DyadicCells(level, np.empty((0, 4))))

    def make_room(self, wanted: int) -> int:
        """Grow if full, for up to ``wanted`` new cells, and return how many there is room for."""
        if 2 * self.occupied >= len(self.slots):
            cells = max(2 * self.occupied, self.occupied + min(wanted, _HEADROOM), 8)
            rows, self.slots = self.slots, np.zeros((2 << (cells - 1).bit_length(), 4))
            _place(self.slots, self.width, rows)
        return min(wanted, len(self.slots) // 2 - self.occupied)

    def absorb(self, x: Floats, y: Floats, most: float = np.inf) -> int:
        """Add read-only points up to one that needs more than ``most`` cells. Return how many."""
        done = 0
        while True:
            room = self.make_room(int(min(len(x) - done, most - self.occupied)))
            added, opened = _absorb(self.slots, self.width, room, x[done:], y[done:])
            done, self.occupied = done + added, self.occupied + opened
            if done == len(x) or self.occupied >= most:
                return done

    def cells(self) -> DyadicCells:
        """Return a copy of the occupied cells."""
        rows = self.slots.compress(self.slots[:, WEIGHT] > 0, axis=0)
        return DyadicCells(self.level, rows.take(np.argsort(rows[:, EDGE]), axis=0))


class BoundedTable:
    """The finest level at which a stream has occupied no more than ``max_cells`` cells.

    That level depends on the set of x alone, so neither order nor merging changes it.
    """

    def __init__(self, max_cells: int, cells: DyadicCells | None = None) -> None:
        # Running on past the limit makes coarsening rare, and ensures that it frees room.
        self.max_cells, self._most = max_cells, max_cells + max_cells // 4 + 1
        self.table = CellTable.empty() if cells is None else CellTable(cells.limited_to(self._most))

    def add(self, x: Floats, y: Floats) -> None:
        """Add read-only, finite points."""
        while (done := self.table.absorb(x, y, self._most)) < len(x):
            self.table = CellTable(self.cells())
            x, y = x[done:], y[done:]

    def cells(self) -> DyadicCells:
        """Return a copy of the occupied cells."""
        return self.table.cells().limited_to(self.max_cells)


def cells_at(level: int, x: Floats, y: Floats) -> DyadicCells:
    """Return the cells that finite points occupy at one level."""
    table = CellTable.empty(level)
    table.absorb(read_only(x), read_only(y))
    return table.cells()
