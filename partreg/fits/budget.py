"""The most cells that a model can have within the limits of docs/limits.md."""

from math import comb, prod

from partreg.checks import MAX_CELLS
from partreg.data.sample import Sample
from partreg.data.schema import Schema, Terms
from partreg.fits.basis import MAX_ENTRIES, MAX_TERMS
from partreg.fits.effects import Effects
from partreg.fits.matrices import MAX_DENSE, MAX_JOINT
from partreg.fits.normal_equations import MAX_ABSORBED_ENTRIES


def most_cells(
    schema: Schema, sample: Sample, degree: int, smoothness: int, *, dependent: bool
) -> int:
    """Return the most cells with which the fit, and the band's fit of one degree more, can run.

    ``dependent`` says whether the errors are clustered or HAC, which makes the covariance dense.
    """
    axes = sum(not variable.categorical for variable in schema.predictors.variables)
    # Cells of a spline share no parameters at worst, as when they lie apart on a grid.
    own, band = ((p + 1) ** axes if smoothness else comb(axes + p, p) for p in (degree, degree + 1))
    terms = band if band <= MAX_TERMS else own
    controls = _columns(schema.controls)
    parameters = [MAX_ENTRIES // max(terms, controls)]
    if smoothness:
        parameters.append(MAX_JOINT)
    if dependent:
        parameters.append(MAX_DENSE - controls)
    if dependent and sample.groups is not None:
        # The difference of two groups needs their joint covariance.
        parameters.append(MAX_JOINT // 2)
    if sample.effects is not None:
        levels = _columns(schema.effects)
        if levels * MAX_JOINT > MAX_ABSORBED_ENTRIES:
            # Only the levels that occur count, and finding them takes a pass over the rows.
            levels = len(Effects.of(schema.effects, sample.effects))
        parameters.append(min(MAX_JOINT, MAX_ABSORBED_ENTRIES // levels) - controls)
    # One cell is left for the remainder of a threshold rule, or for the rest of a grid.
    return max(min(min(parameters) // terms, MAX_CELLS) - 1, 1)


def _columns(terms: Terms) -> int:
    """Count the columns of some terms, with one for each combination of levels."""
    sizes = [len(variable.levels) or 1 for variable in terms.variables]
    return sum(prod(sizes[row] for row in term) for term in terms.products)
