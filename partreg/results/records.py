"""The schema of saved fits: each record's name, its fields, and the shapes of their arrays.

This table is the file format, and the classes only have to accept it. A field that a file lacks
takes its class's default. Renaming or removing one needs a new format version.

In a shape, a letter stands for a size that must be the same throughout a fit, and ``_`` for any:
K cells, d predictors, v for those and y, q functions on a cell, N coefficients, c control
columns, L absorbed levels, n rows, e edges, t nodes or periods and m sides for gaps. The size r
belongs to one record, and the correction and an inner partition have sizes of their own.
"""

from typing import Any

import numpy as np
from scipy import sparse

from partreg.bands.correction import Correction, OwnSpline
from partreg.core.data.expression import Expression
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import Variable
from partreg.core.inference.covariance import Uncertainty
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import Curve, Estimate
from partreg.core.inference.freedom import Freedom
from partreg.core.inference.limits import Response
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
from partreg.core.solvers.fixed_effects import Effects, Unvarying
from partreg.core.solvers.glm import Glm
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.matrices import Symmetric
from partreg.core.solvers.quantile import Quantile
from partreg.core.solvers.separation import Separation
from partreg.core.storage.archive import DamagedFileError
from partreg.core.storage.values import Records, shapes_of
from partreg.fitting.fitted import Fitted, Likelihood, Provenance
from partreg.fitting.options import Settings
from partreg.fitting.saved_rows import SavedRows
from partreg.forests.fitted import FittedForest
from partreg.forests.growing import Growth
from partreg.forests.treatment import Centred
from partreg.forests.trees import Trees
from partreg.rules.guarantees import Guarantee

RECORDS: Records = {
    "Fitted": (
        Fitted,
        "schema partition settings errors provenance loss controls has_exposure moments curve at:c "
        "rank clip:2K extent:2dK effects effect_values:L effect_shares:L treated:K trials:K "
        "events:K baseline is_polynomial jumps:__ line lacking:dK response estimate "
        "control_freedom:c correction aliases deviances likelihood diagnostics inner_extent:2dK "
        "average footprint has_copies",
    ),
    "Likelihood": (Likelihood, "log scale weight_unit"),
    "Schema": (Schema, "response predictors controls effects exposure positional treatment within"),
    "Terms": (Terms, "expressions variables sources products"),
    "Expression": (Expression, "code is_column columns state context modules"),
    "Variable": (Variable, "name kind levels zone ordered cuts"),
    "Settings": (Settings, "degree smoothness truncate empty seed correction keep_missing"),
    "ErrorType": (ErrorType, "name band lags withheld default_lags"),
    "Record": (
        Provenance,
        "rule guarantee remarks size_curve missing weightless choosing weights at clusters "
        "separated singletons incomparable freq_weights trials strata",
    ),
    "Guarantee": (Guarantee, "kind cells dimension width theorem reason automatic"),
    "IntervalPartition": (IntervalPartition, "edges:e goes_right:e breaks:e"),
    "LevelPartition": (LevelPartition, "sizes:d keys"),
    "SlabPartition": (SlabPartition, "upper"),
    "ProductPartition": (ProductPartition, "edges shape:d goes_right breaks"),
    "SortPartition": (SortPartition, "edges:t_ formed:t"),
    "GridPartition": (GridPartition, "width:d offset:d cubes:d_"),
    "VoronoiPartition": (VoronoiPartition, "centers:Kd scale:d risk optimal"),
    "TreePartition": (
        TreePartition,
        "dimension axis:t threshold:t left:t right:t normal:t_ level_bits:t_ gap note "
        "missing_left:m missing_learnt:m",
    ),
    "WithMissingCell": (WithMissingCell, "inner"),
    "LeastSquares": (LeastSquares, ""),
    "Glm": (Glm, "family link alpha bound_margin var_power link_power quasi separations unvarying"),
    "Unvarying": (Unvarying, "keys:L starts values:L mean"),
    "Separation": (Separation, "column pivot below above"),
    "Quantile": (Quantile, "level bandwidth:K"),
    "Controls": (Controls, "terms origin:c mean:c count:c mixing:rr"),
    "Effects": (Effects, "terms keys:L starts"),
    "CellMoments": (CellMoments, "count:K weight:K mean:vK squares:vK low:vK high:vK"),
    "Basis": (Basis, "exponents:qd center:dK scale:dK columns:Kq pieces:Kqq owner:q factors"),
    "Curve": (Curve, "basis coefficients:N kept:N null:N_ separated:K"),
    "Estimate": (Estimate, "curve uncertainty"),
    "Correction": (Correction, "pointwise uniform spline caveat"),
    "OwnSpline": (
        OwnSpline,
        "mesh count:K grid:d_ support:2d reach:2d slope:Kqq cautious step smoothing:PP",
    ),
    "Response": (Response, "low high two_valued confined whole exposure:K"),
    "Uncertainty": (Uncertainty, "covariance freedom supported:K skewness:K"),
    "Symmetric": (Symmetric, "local:NN left:Nr right:Nr"),
    "Freedom": (Freedom, "most sums:Krr spare:K leverage:Kqq constant:q"),
    "FittedForest": (
        FittedForest,
        "schema provenance growth keep_missing family sample trees out_of_bag:n errors:n "
        "centred correction",
    ),
    "Growth": (Growth, "trees features min_leaf honest seed stream"),
    "Trees": (Trees, "nodes masses levels scores rows bags"),
    "Centred": (Centred, "y:n treatment:n variance:n least"),
    "InputRows": (SavedRows, "sample estimating:n index"),
    "Sample": (
        Sample,
        "y:n x:dn weights:n controls:_n effects:_n exposure:n treatment:n groups:n clusters:_n "
        "periods:n within:n reference:n positions:n counts:n trials:n strata:n sampled:n "
        "weight_unit",
    ),
}
_SHAPES = {kind: shapes_of(fields) for kind, fields in RECORDS.values()}


def require_shapes(value: Any, sizes: dict[str, int]) -> None:
    """Refuse records whose arrays do not fit each other, or the sizes that are already known."""
    for item in value if isinstance(value, list) else [value]:
        stands_apart = isinstance(item, Correction | WithMissingCell | Unvarying)
        own = {"2": 2, "d": sizes["d"]} if stands_apart else sizes
        if isinstance(item, Fitted) and not isinstance(value, list):
            own = {"2": 2, "d": sizes["d"], "K": item.partition.n_cells}
        own.pop("r", None)
        for name, shape in _SHAPES.get(type(item), {}).items():
            part = getattr(item, name)
            if not shape or not isinstance(part, np.ndarray | sparse.csr_array):
                require_shapes(part, own)
                continue
            pairs = zip(shape, part.shape, strict=False)
            unequal = any(own.setdefault(name, size) != size for name, size in pairs if name != "_")
            if unequal or len(shape) != part.ndim:
                raise DamagedFileError(f"{name} has the shape {part.shape}")
