"""The schema of saved fits: each record's name, its fields, and the shapes of their arrays.

This table is the file format, and the classes only have to accept it. Renaming or removing a
field needs a new format version. A task lists its own records, which are added here.

The sizes are K cells, d predictors, v for those and y, q functions on a cell, N coefficients, c
control columns, L absorbed levels, n rows, e edges, t nodes or periods and m sides for missing
values.
"""

from typing import Any

import numpy as np
from scipy import sparse

from partreg.bands import correction
from partreg.core.data.expression import Expression
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import Variable
from partreg.core.inference.covariance import Uncertainty
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import Curve, Estimate
from partreg.core.inference.freedom import Freedom
from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.categories import LevelPartition
from partreg.core.partitions.grid import GridPartition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.missing import WithMissingCell
from partreg.core.partitions.product import ProductPartition
from partreg.core.partitions.slabs import SlabPartition
from partreg.core.partitions.sorts import SortPartition
from partreg.core.partitions.tree import TreePartition
from partreg.core.partitions.voronoi import VoronoiPartition
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.controls import Controls
from partreg.core.solvers.fixed_effects import FixedEffects, SeparatedLevels
from partreg.core.solvers.glm import Glm
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.matrices import Symmetric
from partreg.core.solvers.quantile import Quantile
from partreg.core.solvers.response_range import ResponseRange
from partreg.core.solvers.separation import Separation
from partreg.core.storage.archive import DamagedFileError
from partreg.core.storage.values import Record, Records, shapes_of
from partreg.fitting.fitted import Fitted, Provenance, Unavailable
from partreg.fitting.likelihood import Likelihood
from partreg.fitting.options import Settings
from partreg.fitting.rows import SavedRows
from partreg.results.tasks import PART_SHAPES
from partreg.rules.guarantees import Guarantee

RECORDS: Records = {
    **correction.RECORDS,
    "Unavailable": Record(Unavailable, "reason"),
    "Fitted": Record(
        Fitted,
        "schema partition settings errors provenance loss controls has_exposure moments curve at:c "
        "rank clip:2K extent:2dK effects effect_values:L effect_shares:L lacking:dK response "
        "term parts task",
    ),
    "Likelihood": Record(Likelihood, "log scale weight_unit"),
    "Schema": Record(
        Schema, "response predictors controls effects exposure positional treatment within"
    ),
    "Terms": Record(Terms, "expressions variables sources products"),
    "Expression": Record(Expression, "code is_column columns state context modules"),
    "Variable": Record(Variable, "name kind levels zone ordered cuts"),
    "Settings": Record(Settings, "degree smoothness truncate empty seed correction keep_missing"),
    "ErrorType": Record(ErrorType, "name band lags withheld default_lags"),
    "Record": Record(
        Provenance,
        "rule guarantee remarks size_curve missing weightless choosing weights at clusters "
        "separated singletons incomparable freq_weights trials strata is_polynomial",
    ),
    "Guarantee": Record(Guarantee, "kind cells dimension width theorem reason automatic"),
    "IntervalPartition": Record(IntervalPartition, "edges:e goes_right:e breaks:e"),
    "LevelPartition": Record(LevelPartition, "sizes:d keys"),
    "SlabPartition": Record(SlabPartition, "upper"),
    "ProductPartition": Record(ProductPartition, "edges shape:d goes_right breaks"),
    "SortPartition": Record(SortPartition, "edges:t_ formed:t"),
    "GridPartition": Record(GridPartition, "width:d offset:d cubes:d_"),
    "VoronoiPartition": Record(VoronoiPartition, "centers:Kd scale:d risk optimal"),
    "TreePartition": Record(
        TreePartition,
        "dimension axis:t threshold:t left:t right:t normal:t_ level_bits:t_ gap note "
        "missing_left:m missing_learnt:m",
    ),
    "WithMissingCell": Record(WithMissingCell, "inner", has_own_sizes=True),
    "LeastSquares": Record(LeastSquares, ""),
    "Glm": Record(
        Glm, "family link alpha bound_margin var_power link_power quasi separations unvarying"
    ),
    "Unvarying": Record(SeparatedLevels, "keys:L starts values:L mean", has_own_sizes=True),
    "Separation": Record(Separation, "column pivot below above"),
    "Quantile": Record(Quantile, "level bandwidth:K"),
    "Controls": Record(Controls, "terms origin:c mean:c count:c mixing:rr"),
    "Effects": Record(FixedEffects, "terms keys:L starts"),
    "CellMoments": Record(CellMoments, "count:K weight:K mean:vK squares:vK low:vK high:vK"),
    "Basis": Record(Basis, "exponents:qd center:dK scale:dK columns:Kq pieces:Kqq owner:q factors"),
    "Curve": Record(Curve, "basis coefficients:N kept:N null:N_ separated:K"),
    "Estimate": Record(Estimate, "curve uncertainty"),
    "Response": Record(ResponseRange, "low high two_valued confined whole exposure:K"),
    "Uncertainty": Record(Uncertainty, "covariance freedom supported:K skewness:K"),
    "Symmetric": Record(Symmetric, "local:NN left:Nr right:Nr"),
    "Freedom": Record(Freedom, "most sums:Krr spare:K leverage:Kqq constant:q"),
    "InputRows": Record(SavedRows, "sample estimating:n index"),
    "Sample": Record(
        Sample,
        "y:n x:dn weights:n controls:_n effects:_n exposure:n treatment:n groups:n clusters:_n "
        "periods:n within:n reference:n positions:n counts:n trials:n strata:n sampled:n "
        "weight_unit",
    ),
}


def require_shapes(value: Any, sizes: dict[str, int], records: Records = RECORDS) -> None:
    """Refuse records whose arrays do not fit each other, or the sizes that are already known."""
    for item in value if isinstance(value, list) else [value]:
        record = next((own for own in records.values() if own.kind is type(item)), None)
        if record is None:
            continue
        own = {"2": 2, "d": sizes["d"]} if record.has_own_sizes else sizes
        held = [(n, getattr(item, n), shape) for n, shape in shapes_of(record.fields).items()]
        if isinstance(item, Fitted):
            held += [(name, part, PART_SHAPES.get(name, "")) for name, part in item.parts.items()]
            if not isinstance(value, list):
                own = {"2": 2, "d": sizes["d"], "K": item.partition.n_cells}
        own.pop("r", None)
        for name, part, shape in held:
            if not shape or not isinstance(part, np.ndarray | sparse.csr_array):
                require_shapes(part, own, records)
                continue
            pairs = zip(shape, part.shape, strict=False)
            unequal = any(own.setdefault(name, size) != size for name, size in pairs if name != "_")
            if unequal or len(shape) != part.ndim:
                raise DamagedFileError(f"{name} has the shape {part.shape}")
