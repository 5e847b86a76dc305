"""Writing a forest to a file, and reading it back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from partreg.core.data.expression import Expression
from partreg.core.storage.archive import DamagedFileError, File, write_archive
from partreg.core.storage.expressions import without_code
from partreg.core.storage.values import Encoder, Record, Records
from partreg.fitting.rows import SavedRows
from partreg.forests.fitted import FittedForest
from partreg.forests.growing import Growth
from partreg.forests.treatment import Centred
from partreg.forests.trees import Ensemble
from partreg.results.records import RECORDS, require_shapes

FOREST_RECORDS: Records = {
    **RECORDS,
    "FittedForest": Record(
        FittedForest,
        "schema provenance growth keep_missing family sample trees out_of_bag:n errors:n "
        "centred correction",
    ),
    "Growth": Record(Growth, "trees features min_leaf honest seed stream"),
    "Trees": Record(Ensemble, "nodes masses levels scores rows bags"),
    "Centred": Record(Centred, "y:n treatment:n variance:n least"),
}


def write_forest(file: File, formula: str | None, fitted: FittedForest, rows: SavedRows) -> None:
    """Write a forest and its rows, less the caller's functions."""
    schema = fitted.schema.with_expressions(partial(without_code, keep_data=True))
    content = {"formula": formula, "fitted": replace(fitted, schema=schema), "rows": rows}
    encode = Encoder(FOREST_RECORDS)
    write_archive(file, "forest", encode(content), encode.arrays)


def read_forest(
    content: dict[str, Any], prepare: Callable[[Expression], Expression]
) -> tuple[str | None, FittedForest, SavedRows]:
    """Return the formula, the forest and the rows in a file's decoded content."""
    fitted, rows = content["fitted"], content["rows"]
    variables = fitted.schema.predictors.variables
    for part in fitted, rows:
        require_shapes(part, {"d": len(variables)}, FOREST_RECORDS)
    for trees in filter(None, [fitted.trees, fitted.correction]):
        if not trees.is_sound(fitted.sample.n, variables):
            raise DamagedFileError("its trees do not fit its rows")
    return content["formula"], replace(fitted, schema=fitted.schema.with_expressions(prepare)), rows
