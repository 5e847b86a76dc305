"""The most cells that a model can have within the limits of docs/limits.md."""

from math import comb, isqrt

import numpy as np

from partreg.core.backends.base import Backend
from partreg.core.data.schema import Schema
from partreg.core.solvers.basis import MAX_ENTRIES, MAX_TERMS, Basis
from partreg.core.solvers.controls import term_widths
from partreg.core.solvers.design import Design
from partreg.core.solvers.fixed_effects import FixedEffects
from partreg.core.solvers.matrices import MAX_DENSE, MAX_JOINT
from partreg.core.solvers.normal_equations import MAX_ABSORBED_ENTRIES
from partreg.core.support.checks import MAX_CELLS

# Dense matrices of this many parameters take about half a second and 40 MB, whatever the rows.
_ABSORBED_PARAMETERS = 1_000


def most_cells(
    schema: Schema, data: Backend, degree: int, smoothness: int, *, dependent: bool
) -> int:
    """Return the most cells with which the fit, and the band's fit of one degree more, can run.

    ``dependent`` says whether the errors are clustered or HAC, which makes the covariance dense.
    """
    axes = sum(not variable.categorical for variable in schema.predictors.variables)
    # Cells of a spline share no parameters at worst, as when they lie apart on a grid.
    own, band = ((p + 1) ** axes if smoothness else comb(axes + p, p) for p in (degree, degree + 1))
    terms = band if band <= MAX_TERMS else own
    own, terms = (count * (1 + data.has("treatment")) for count in (own, terms))
    controls, levels = sum(term_widths(schema.controls)), term_widths(schema.effects)
    crowded = sum(sorted(levels)[:-1]) * MAX_JOINT > MAX_ABSORBED_ENTRIES
    if crowded and (rows := data.in_memory().effects) is not None:
        # Only the levels that occur count, and finding them takes a pass over the rows.
        levels = np.diff(FixedEffects.of(schema.effects, rows).starts).tolist()
    parameters = [MAX_ENTRIES // max(terms, controls), _most_joint(controls, levels, dependent)]
    if smoothness:
        parameters.append(MAX_JOINT)
    if dependent and data.has("groups"):
        # The difference of two groups needs their joint covariance.
        parameters.append(MAX_JOINT // 2)
    cells = min(min(parameters) // terms, MAX_CELLS)
    if levels:
        # Effects tie all the cells together, in dense matrices that must not outgrow the rows.
        cells = min(cells, max(_ABSORBED_PARAMETERS, isqrt(data.n)) // own)
    # One cell is left for the remainder of a threshold rule, or for the rest of a grid.
    return max(cells - 1, 1)


def has_room(design: Design, basis: Basis, *, dependent: bool) -> bool:
    """Tell whether a design stays within the limits with another basis on its cells."""
    controls = len(design.controls)
    products, size = (design.n_terms * n for n in (basis.columns.size * controls, basis.size))
    return products <= MAX_ENTRIES and size <= most_coefficients(design, dependent=dependent)


def most_spline_coefficients(design: Design, terms: int) -> int:
    """Return the most coefficients for a spline with so many terms on a cell."""
    # Half of the joint limit leaves room for the difference of two groups.
    return min(MAX_JOINT // 2, MAX_ENTRIES // (terms * max(terms, len(design.controls))))


def most_coefficients(design: Design, *, dependent: bool) -> int:
    """Return the most coefficients that a basis can have beside a design's controls and effects."""
    levels = [] if design.absorber is None else np.diff(design.absorber.effects.starts).tolist()
    return _most_joint(len(design.controls), levels, dependent)


def _most_joint(controls: int, levels: list[int], dependent: bool) -> int:
    """Return the most parameters of the curve, where they share a dense matrix with controls."""
    if levels:
        # The effect with most levels needs no table.
        tabled = max(sum(levels) - max(levels), 1)
        return min(MAX_JOINT, MAX_ABSORBED_ENTRIES // tabled) - controls
    return MAX_DENSE - controls if dependent else MAX_ENTRIES
