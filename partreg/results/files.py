"""Writing fits to a file, and reading them back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from partreg.core.data.expression import Expression
from partreg.core.data.schema import Terms
from partreg.core.storage.archive import File, write_archive
from partreg.core.storage.expressions import without_code
from partreg.core.storage.values import Encoder
from partreg.core.support.arrays import Floats
from partreg.fitting.fitted import Fitted
from partreg.fitting.rows import SavedRows
from partreg.results.records import RECORDS, require_shapes
from partreg.results.tasks import task_of

# The covariances between groups, or the reason that they are not stored. Format 1 has neither.
Between = dict[tuple[Any, Any], Floats] | str | None


@dataclass(frozen=True)
class SavedFits:
    """What a file of results holds: one fit under the key None, or one for each group."""

    formula: str | None
    fits: dict[Any, tuple[Fitted, SavedRows | None]]
    by: str | None = None
    set_aside: dict[Any, str] = field(default_factory=dict)
    between: Between = None


def write_fits(file: File, saved: SavedFits) -> None:
    """Write fits, less the caller's functions and whatever would show single rows."""
    fits = {g: (_stored(fit, rows is not None), rows) for g, (fit, rows) in saved.fits.items()}
    encode = Encoder(RECORDS)
    content = encode(vars(saved) | {"fits": fits})
    # Rows take long to compress, and hardly shrink.
    compress = all(rows is None for _, rows in fits.values())
    write_archive(file, "results", content, encode.arrays, compress=compress)


def _stored(fitted: Fitted, keep_data: bool) -> Fitted:
    # The least and greatest y of a cell are two rows' own values, and nothing saved needs them.
    moments, blank = fitted.moments, np.full((1, fitted.partition.n_cells), np.nan)
    low, high = (np.vstack([ends[:-1], blank]) for ends in (moments.low, moments.high))
    fitted = fitted.having(
        schema=fitted.schema.with_expressions(partial(without_code, keep_data=keep_data))
    )
    # The terms of controls and effects are stored once, in the schema.
    fitted = _with_terms(fitted, Terms(), Terms())
    fitted = fitted.having(moments=replace(moments, low=low, high=high))
    return fitted.with_inner(partial(_stored, keep_data=keep_data))


def read_fits(content: dict[str, Any], prepare: Callable[[Expression], Expression]) -> SavedFits:
    """Return the fits in a file's decoded content, with each expression prepared to run."""

    def opened(fitted: Fitted) -> Fitted:
        schema = fitted.schema.with_expressions(prepare)
        fitted = fitted.having(schema=schema, task=task_of(schema))
        fitted = _with_terms(fitted, fitted.schema.controls, fitted.schema.effects)
        return fitted.with_inner(opened)

    for fitted, rows in content["fits"].values():
        sizes = {"2": 2, "K": fitted.partition.n_cells, "d": fitted.partition.n_predictors}
        require_shapes([fitted, rows], sizes)
    fits = {group: (opened(fitted), rows) for group, (fitted, rows) in content["fits"].items()}
    return replace(SavedFits(**content), fits=fits)


def _with_terms(fitted: Fitted, controls: Terms, effects: Terms) -> Fitted:
    absorbed = fitted.effects and replace(fitted.effects, terms=effects)
    return fitted.having(controls=replace(fitted.controls, terms=controls), effects=absorbed)
