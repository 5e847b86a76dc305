"""Reading the fits of formats 1 and 2, from versions 0.2.0 and 0.3.0."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from partreg.bands.correction import Correction
from partreg.core.inference.estimate import Estimate
from partreg.core.storage.values import Record, Records
from partreg.fitting.fitted import Fitted, Unavailable
from partreg.fitting.rows import SavedRows
from partreg.results.records import RECORDS

_UNCHANGED = (
    *("schema", "partition", "settings", "errors", "loss", "controls", "has_exposure", "moments"),
    *("at", "rank", "clip", "effects", "effect_values", "deviances", "diagnostics"),
)
_NO_LIKELIHOOD = (
    "this file from partreg 0.2.0 does not hold what the likelihood and the deviance need. Fit the "
    "model again"
)


def _from_fields(is_polynomial: bool = False, **stored: Any) -> Fitted:
    """Return a fitted value from format 2, where its parts were fields, and reasons were text."""
    own = {each.name: stored.pop(each.name) for each in fields(Fitted) if each.name in stored}
    if "footprint" in stored:
        stored["data_region"] = stored.pop("footprint")
    parts = {
        name: Unavailable(part) if isinstance(part, str) else part
        for name, part in stored.items()
        if part is not None or name not in ("baseline", "treated", "jumps", "line")
    }
    own["provenance"] = replace(own["provenance"], is_polynomial=is_polynomial)
    absent = {"has_copies": False, "events": None, "trials": None}
    return Fitted(**own, term=int("baseline" in parts), parts=absent | parts)


FORMAT_2_RECORDS: Records = {**RECORDS, "Fitted": Record(_from_fields, "")}


def upgrade(content: dict[str, Any]) -> dict[str, Any]:
    """Return the decoded content of a file of format 1 as later ones have it."""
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
    fitted = _from_fields(
        **{name: stored[name] for name in _UNCHANGED},
        provenance=stored["record"],
        curve=main["curve"],
        estimate=Estimate(main["curve"], main["pointwise"]),
        control_freedom=main["control_freedom"],
        correction=correction,
        average=None,
    )
    if rows is None or fitted.provenance.weights:
        fitted = fitted.with_parts(likelihood=Unavailable(_NO_LIKELIHOOD))
    if rows is None:
        # With the rows, these are measured when they are needed.
        fitted = fitted.with_parts(aliases=np.empty((0, 0)), inner_extent=None, data_region=None)
    return fitted, None if rows is None else SavedRows(*rows)
