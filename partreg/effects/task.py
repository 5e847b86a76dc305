"""How a fit of a treatment's effect differs from a fit of y."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from partreg.core.backends.base import Backend
from partreg.core.data.expression import count_rows
from partreg.core.data.schema import Schema
from partreg.core.data.variables import Variable
from partreg.core.inference.estimate import Curve
from partreg.core.partitions.base import Partition
from partreg.core.solvers.base import Fit
from partreg.core.support.arrays import Flags, Floats
from partreg.effects.average import average
from partreg.effects.response import effect_response
from partreg.fitting.cell_tables import cell_table, one_estimate
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted, Task


class Effect(Task):
    """The curve that the treatment multiplies. Its part ``baseline`` is the curve without it."""

    def response_for_rule(
        self, schema: Schema, data: Backend, pilot: Callable[[], tuple[Partition, int]]
    ) -> Floats:
        """Return a value for each row whose conditional mean is the effect there."""
        return effect_response(schema, data.in_memory(), *pilot())

    def finished(self, fitted: Fitted, fit: Fit) -> Fitted:
        """Return the fitted value of the effect, given that of the baseline."""
        assert fitted.schema.treatment is not None
        design, baseline = fit.design, fitted.with_parts(treated=fit.design.arms[1])
        curve, cells = Curve.of(fit, baseline.at, 1), baseline.occupied
        if not curve.identifies(curve.rows(curve.basis.center[:, cells], cells)).any():
            raise ValueError(
                f"no cell has an effect of {fitted.schema.treatment.name!r}, as it does not vary "
                "within any" + " once the effects are absorbed" * (design.absorber is not None)
            )
        # Where the controls are held does not bear on an effect, so groups can always be compared.
        provenance = replace(baseline.provenance, incomparable="")
        effect = replace(baseline, curve=curve, provenance=provenance, term=1)
        return effect.with_parts(baseline=baseline)

    def cell_columns(self, fitted: Fitted) -> dict[str, Any]:
        """Return each cell's rows in which the treatment is not 0."""
        return {"n_treated": fitted.part("treated")}

    def cell_troubles(self, fitted: Fitted) -> dict[str, Flags]:
        """Return the cells in which all rows or none are treated."""
        treated = fitted.part("treated")
        return {"one arm only": (treated == 0) | (treated == fitted.moments.count)}

    def notes(self, estimation: Estimation, alpha: float) -> list[str]:
        """Say what is estimated."""
        fitted, treatment = estimation.fitted, estimation.fitted.schema.treatment
        assert treatment is not None
        if (found := average(estimation)) is None:
            return [f"This is the curve at {treatment.name} = {(treatment.levels or [0])[0]}."]
        cells = cell_table(fitted, alpha)
        without = int(cells.n[cells.estimate.isna()].sum())
        given = "the cell and any controls and absorbed effects"
        left_out = f"{count_rows(without)} in cells that have no effect" * bool(without)
        return effect_notes(treatment, one_estimate(*found, alpha), alpha, given, left_out)


def effect_notes(
    treatment: Variable, found: pd.Series, alpha: float, given: str, without: str = ""
) -> list[str]:
    """Say what effects are estimated, what their average is, and what makes them causal."""
    name, levels = treatment.name, treatment.levels
    change = f"{name} = {levels[1]} against {levels[0]}" if levels else f"one unit of {name}"
    return [
        f"Estimates are effects of {change}. Their average is {found.estimate:.4g} (std err "
        f"{found.se:.3g}; {1 - alpha:.0%} interval {found.ci_lower:.4g} to {found.ci_upper:.4g})"
        + (f", without {without}." if without else "."),
        f"They are causal only if {name} is as good as randomly assigned, given {given}, and one "
        "row's treatment does not affect another's outcome.",
    ]
