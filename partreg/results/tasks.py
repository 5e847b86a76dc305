"""The tasks that a fit can have, and the parts of theirs that a file keeps."""

from typing import Any

from partreg.bands.correcting import correction
from partreg.core.data.schema import Schema
from partreg.core.storage.values import shapes_of
from partreg.effects.average import average
from partreg.effects.task import Effect
from partreg.fitting import parts
from partreg.fitting.cell_tables import diagnostics
from partreg.fitting.estimation import Part
from partreg.fitting.fitted import Task
from partreg.fitting.likelihood import likelihood
from partreg.maps.region import data_region
from partreg.results.conditions import inner_extent
from partreg.scorecards.table import events, trials
from partreg.sorts.averaging import Sort

SAVED_PARTS: tuple[Part[Any], ...] = (
    *(parts.estimate, parts.control_freedom, parts.aliases, parts.deviances, parts.has_copies),
    *(likelihood, diagnostics, inner_extent, correction, average, data_region, events, trials),
)
# The shapes of the parts that are arrays, in the letters of ``Record``.
PART_SHAPES = shapes_of("control_freedom:c inner_extent:2dK treated:K events:K trials:K jumps:__")


class _SortedEffect(Sort, Effect):
    """A treatment's effect in the cells of a sort."""


def task_of(schema: Schema) -> Task:
    """Return the task that a model's columns ask for."""
    if schema.treatment is None:
        return Task() if schema.within is None else Sort()
    return Effect() if schema.within is None else _SortedEffect()
