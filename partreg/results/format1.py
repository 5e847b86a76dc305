"""Reading the fits of format 1, which version 0.2.0 wrote as loose fields."""

from typing import Any

import numpy as np

from partreg.bands.correction import Correction
from partreg.core.inference.estimate import Estimate
from partreg.fitting.fitted import Fitted
from partreg.fitting.saved_rows import SavedRows

_UNCHANGED = (
    *("schema", "partition", "settings", "errors", "loss", "controls", "has_exposure", "moments"),
    *("at", "rank", "clip", "effects", "effect_values", "deviances", "diagnostics"),
)
_NO_LIKELIHOOD = (
    "this file from partreg 0.2.0 does not hold what the likelihood and the deviance need. Fit the "
    "model again"
)


def upgrade(content: dict[str, Any]) -> dict[str, Any]:
    """Return the decoded content of a file of format 1 as format 2 has it."""
    fits = {group: _fit(stored) for group, stored in content["fits"].items()}
    formula = next(iter(content["fits"].values()))["formula"]
    return {"formula": formula, "by": content["by"], "fits": fits}


def _fit(stored: dict[str, Any]) -> tuple[Fitted, SavedRows | None]:
    main, correction, rows = stored["main"], stored["corrected"], stored["rows"]
    if not isinstance(correction, str):
        first, last = (
            Estimate(correction["curve"], correction[use]) for use in ("pointwise", "uniform")
        )
        correction = Correction(first, last)
    fitted = Fitted(
        **{name: stored[name] for name in _UNCHANGED},
        provenance=stored["record"],
        curve=main["curve"],
        estimate=Estimate(main["curve"], main["pointwise"]),
        control_freedom=main["control_freedom"],
        correction=correction,
        average=None,
    )
    if rows is None or fitted.provenance.weights:
        fitted = fitted.having(likelihood=_NO_LIKELIHOOD)
    if rows is None:
        # With the rows, these are measured when they are needed.
        return fitted.having(aliases=np.empty((0, 0)), inner_extent=None, footprint=None), None
    return fitted, SavedRows(*rows)
