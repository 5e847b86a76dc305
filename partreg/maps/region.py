"""The part of the plane of two predictors that has rows in it or nearby, as a raster."""

import numpy as np

from partreg.core.data.sample import Sample
from partreg.core.support.arrays import Flags, Floats
from partreg.core.support.parallel import chunks
from partreg.fitting.estimation import Estimation, Part
from partreg.fitting.fitted import Fitted
from partreg.plots.scales import Scale, choose_scale

# The edges of a raster's pixels across and up, and whether each pixel has rows in it or nearby.
DataRegion = tuple[Floats, Floats, Flags]
_PIXELS = 128
# A gap is left blank if rows spread evenly would put this many in a disc that fits inside it.
# Chance alone then seldom leaves a hole.
_EXPECTED_ROWS = 14
# The region, or land, reaches this share of that disc's radius beyond the outermost rows.
_SHORE = 0.45


def pixel_edges(fitted: Fitted, axis: int) -> Floats:
    """Return edges that are even on the axis's scale, or a unit strip for each level."""
    moments, cells, variable = fitted.moments, fitted.occupied, fitted.variables[axis]
    lows, highs = (moments.low, moments.high) if fitted.extent is None else fitted.extent
    low, high = lows[axis, cells].min(), highs[axis, cells].max()
    if variable.categorical:
        return np.arange(low - 0.5, high + 1)
    if low == high:
        return np.array([low - 0.5, high + 0.5])
    scale = Scale()
    if variable.kind != "date":
        scale = choose_scale(moments.mean[axis, cells], moments.count[cells], (low, high))
    first, last = scale.forward([low, high])
    # The margin keeps a cell visible when its rows all lie on the edge of the range.
    margin = 0.01 * (last - first)
    return scale.inverse(np.linspace(first - margin, last + margin, _PIXELS + 1))


@Part
def data_region(estimation: Estimation) -> DataRegion | None:
    """Return the part of the plane to colour, if there are two predictors and one is a number."""
    fitted = estimation.fitted
    variables = fitted.variables
    if len(variables) != 2 or all(variable.categorical for variable in variables):
        return None
    across, up = pixel_edges(fitted, 0), pixel_edges(fitted, 1)
    shape = len(across) - 1, len(up) - 1

    def mark(sample: Sample) -> tuple[Flags]:
        seen = np.zeros(shape, dtype=bool)
        for rows in chunks(sample.n):
            x, y = sample.x[:, rows].compress(np.isfinite(sample.x[:, rows]).all(axis=0), axis=1)
            seen[np.searchsorted(across[1:-1], x), np.searchsorted(up[1:-1], y)] = True
        return (seen,)

    (seen,) = estimation.rows.data.total(mark)
    numeric = [not variable.categorical for variable in variables]
    return across, up, _closed(seen, numeric, estimation.rows.data.n)


def _closed(seen: Flags, numeric: list[bool], rows: int) -> Flags:
    """Fill the gaps that chance would leave between rows, by a morphological closing."""
    from scipy.ndimage import distance_transform_edt

    area = _EXPECTED_ROWS * seen.size / rows
    radius = max(np.sqrt(area / np.pi) if all(numeric) else area / 2, 1.5 / _SHORE)
    shore, steps = _SHORE * radius, []
    for axis, is_numeric in enumerate(numeric):
        gaps = np.diff(np.flatnonzero(seen.any(axis=1 - axis)))
        # The usual step of a discrete predictor is no gap, but levels are not near each other.
        usual = np.median(gaps) if len(gaps) else 1.0
        steps.append(min(1.0, 1.5 * shore / usual) if is_numeric else 2 * radius)
    # Beyond the raster there are no rows, so land must not cling to its sides.
    pads = [min(int(radius / step) + 1, _PIXELS) for step in steps]
    near = distance_transform_edt(~np.pad(seen, np.transpose([pads, pads])), steps) <= radius
    inland = distance_transform_edt(np.pad(near, 1), steps)[1:-1, 1:-1] > radius - shore
    return seen | inland[pads[0] : -pads[0], pads[1] : -pads[1]]
