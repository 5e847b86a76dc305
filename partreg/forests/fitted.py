"""From a dataset to a grown forest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.backends.splitting import split
from partreg.core.data.reading import Dataset
from partreg.core.data.sample import MOST_EXPANDED, Sample
from partreg.core.data.schema import Schema
from partreg.core.moments.copies import pattern_numbers
from partreg.core.support.arrays import Floats
from partreg.core.support.interrupts import plain_interrupts
from partreg.core.support.parallel import serial_blas
from partreg.fitting.fitted import Provenance
from partreg.fitting.plan import Plan
from partreg.fitting.rows import InputRows
from partreg.forests.growing import SHARE, Grower, Growth, Response
from partreg.forests.importance import importances, partial_means
from partreg.forests.options import Forest
from partreg.forests.treatment import Centred, mean_given_x, variation_pvalue
from partreg.forests.trees import Ensemble
from partreg.forests.tuning import slights_heavy_rows, tuned
from partreg.rules.guarantees import Guarantee
from partreg.trees.search.deviance_cost import FAMILIES
from partreg.trees.tree import require_few_levels

MAX_BYTES = 8e9
# An automatic leaf is large enough to keep a forest within this many bytes, if it can be.
_USUAL_BYTES = 2e9
# Larger leaves would suit the mean of a noisy y, but blur its quantiles.
_LARGEST_LEAF, _LARGEST_HONEST_LEAF = 40, 1280
_FEWEST_ROWS_OF_AN_ARM = 5
_COPIES = "Rows with equal predictors look like copies, so each tree saw all of them or none."
_ENLARGED = (
    "The leaves were enlarged, as smaller ones gave the heavily weighted rows too little say."
)
_NO_THEOREM = "Nobel's theorems cover one partition, and not the average of many that a forest is."


@dataclass(frozen=True, eq=False)
class FittedForest:
    """A grown forest and its rows, which its leaves refer to.

    Attributes
    ----------
    schema, provenance, growth, trees
    keep_missing : bool
    family : str
    sample : Sample
        The rows that the trees were grown on, with any counts written out. Copies share a cluster.
    out_of_bag : ndarray, shape (n,)
        Each row's mean, or effect, from the trees that did not see it. NaN if all did.
    errors : ndarray, shape (n,)
        y less its fit out of bag, given each row's treatment or exposure.
    centred : Centred, optional
        With a treatment.
    correction : Ensemble, optional
        An honest forest's second forest, in a file. Otherwise it is grown when first needed.
    """

    schema: Schema
    provenance: Provenance
    growth: Growth
    keep_missing: bool
    family: str
    sample: Sample
    trees: Ensemble
    out_of_bag: Floats
    errors: Floats
    centred: Centred | None = None
    correction: Ensemble | None = None

    @property
    def response(self) -> Response:
        """What the trees average."""
        return _response(self.sample, self.family, self.centred)

    @property
    def grower(self) -> Grower:
        """The rows, ready for another forest."""
        return Grower(self.sample, self.schema.predictors.variables)

    @property
    def estimates(self) -> Floats:
        """The values out of bag, with the overall mean for a row that every tree has seen."""
        return np.nan_to_num(self.out_of_bag, nan=self.response.mean)

    @property
    def residuals(self) -> Floats:
        """The response that the trees average, less ``estimates``."""
        return self.response.y - self.estimates

    @cached_property
    def variation_pvalue(self) -> float:
        """The p-value of the hypothesis that the differences between estimates are noise."""
        return variation_pvalue(self.response, self.estimates, self.grower.clusters)

    @property
    def has_signal(self) -> bool:
        """Whether the estimates clearly follow the response. A share of noise would mislead."""
        y, weights, _ = self.response
        left = np.average(self.residuals**2, weights=weights) / (np.cov(y, aweights=weights) or 1.0)
        # A few dozen rows cannot give a very small p-value, however well they are predicted.
        return self.variation_pvalue < (0.05 if left < 0.7 else 0.002)

    @property
    def mean_squared_error(self) -> float:
        """The weighted mean of the squared errors out of bag."""
        errors, weights = self.errors, self.sample.weights
        known = np.isfinite(errors)
        weights = None if weights is None else weights[known]
        return float(np.average(errors[known] ** 2, weights=weights))

    @property
    def rsquared(self) -> float:
        """The share of the variance of y that is predicted out of bag."""
        y, weights = self.sample.y, self.sample.weights
        variance = float(np.cov(y, aweights=weights, ddof=0))
        return 1 - self.mean_squared_error / variance if y.min() < y.max() else np.nan

    @cached_property
    def importances(self) -> pd.DataFrame:
        """Each predictor's ``importance`` and its ``se``."""
        names = [variable.name for variable in self.schema.predictors.variables]
        found = np.zeros(len(names)), np.full(len(names), np.nan)
        if self.has_signal:
            rows = self.sample.x, self.response, self.grower.clusters
            found = importances(self.trees, *rows, self.growth.seed)
        columns = dict(zip(("importance", "se"), found, strict=True))
        return pd.DataFrame(columns, pd.Index(names, name="predictor"))

    def average(self) -> tuple[float, float, float] | None:
        """Return any average effect, its standard error and its degrees of freedom."""
        if self.centred is None:
            return None
        rows = self.sample.weights, self.grower.clusters
        return self.centred.average(self.estimates, self.errors, *rows)

    def partial_dependence(self, predictor: str) -> pd.DataFrame:
        """Return some values of a predictor, and the mean prediction if every row had each."""
        variables = self.schema.predictors.variables
        if predictor not in (names := [variable.name for variable in variables]):
            raise ValueError(f"predictor must be one of {names}, not {predictor!r}")
        variable = variables[axis := names.index(predictor)]
        rows = self.sample.x, self.sample.weights
        values, means = partial_means(self.trees, *rows, axis, variable.categorical)
        frame = pd.DataFrame({0: variable.decode(values), 1: means})
        return frame.set_axis([predictor, "estimate" + "_" * (predictor == "estimate")], axis=1)

    def grow_correction(self) -> Ensemble:
        """Grow an honest forest's second forest, on its residuals."""
        growth = replace(self.growth, min_leaf=_correction_leaf(self.growth.min_leaf), stream=1)
        left = Response(self.residuals, self.response.weights)
        return self.grower.grow(left, growth, "Correcting the bias")

    def without_treatment(self) -> "FittedForest":
        """Grow a forest on y less the treatment's effect."""
        dose = np.asarray(self.sample.treatment)
        sample = replace(self.sample, y=self.sample.y - dose * self.estimates, treatment=None)
        schema, rule = replace(self.schema, treatment=None), Forest(self.growth.trees)
        settings = self.keep_missing, "", self.growth.seed
        return _grown(rule, schema, replace(self.provenance, rule=str(rule)), sample, *settings)


class ForestEstimation(NamedTuple):
    """A forest, with the rows that the model was given."""

    fitted: FittedForest
    rows: InputRows


def _correction_leaf(leaf: int) -> int:
    """Return a smaller leaf, with which a second forest finds what the first smoothed away."""
    return max(leaf // 6, 2)


def _response(sample: Sample, family: str, arms: Centred | None) -> Response:
    if arms is not None:
        return arms.response(sample.weights)
    y, weights = sample.rates
    return Response(y, None if weights is None else weights / weights.mean(), family)


def estimate_forest(plan: Plan, dataset: Dataset[Backend]) -> ForestEstimation:
    """Grow a forest on all the rows, or on a sample of them if they are on Dask and many."""
    data, settings, remarks = dataset.sample, plan.settings, []
    assert isinstance(plan.rule, Forest)
    if settings.keep_missing:
        data.in_memory("missing='keep'")
    if min(data.n, data.capacity) > max(MOST_EXPANDED, data.stored):
        raise ValueError(
            f"Forest writes out up to {MOST_EXPANDED:,} counted rows, and freq_weights adds up to "
            f"{data.n:,}. Pass them as weights=, or use Tree"
        )
    variables = dataset.schema.predictors.variables
    sample = data.draw(split(data, variables, data.capacity, settings.seed, honest=False)[0])
    if sample.n < data.n:
        remarks.append(
            f"The forest was grown on a seeded sample of {sample.n:,} of {data.n:,} rows."
        )
    clusters = [
        (name, len(np.unique(np.asarray(sample.clusters)))) for name in dataset.cluster_names
    ]
    provenance = Provenance(
        str(plan.rule),
        Guarantee("", 0, len(sample.x), (), "", _NO_THEOREM, False),
        tuple(remarks),
        missing=dataset.missing,
        weightless=dataset.weightless,
        weights=plan.weights,
        clusters=tuple(clusters),
        **dataset.names,  # type: ignore[arg-type]
    )
    family = plan.loss.distribution
    options = settings.keep_missing, family * (family in FAMILIES), settings.seed
    fitted = _grown(plan.rule, dataset.schema, provenance, sample, *options)
    return ForestEstimation(fitted, InputRows(data, None, dataset.index))


@serial_blas
@plain_interrupts()
def _grown(
    rule: Forest,
    schema: Schema,
    provenance: Provenance,
    sample: Sample,
    keep_missing: bool,
    family: str,
    seed: int,
) -> FittedForest:
    data, variables, repeats = InMemory(sample), schema.predictors.variables, 1
    if data.has_copies(variables):
        pattern = pattern_numbers(sample).astype(np.int32)
        repeats = round(sample.n / (pattern.max() + 1))
        if data.holds_out_patterns(variables):
            sample = replace(sample, clusters=pattern[np.newaxis])
            provenance = replace(provenance, remarks=(*provenance.remarks, _COPIES), clusters=())
    grower = Grower(sample, variables, repeats)
    honest = sample.treatment is not None if rule.honest is None else rule.honest
    _require_possible(rule, grower, honest)
    leaves = _leaf_limits(rule, grower, honest)
    growth = Growth(rule.trees, honest=honest, seed=seed)
    arms = None if sample.treatment is None else _centred_rows(schema, grower, growth)
    response = _response(sample, family, arms)
    growth = tuned(grower, response, growth, rule.features, leaves)
    chosen = growth
    while True:
        trees = grower.grow(response, growth)
        out_of_bag = trees.means(sample.x, out_of_bag=True)
        if arms or 8 * growth.min_leaf > sample.n or not slights_heavy_rows(response, out_of_bag):
            break
        growth = replace(growth, min_leaf=max(2 * growth.min_leaf, 5))
    if growth != chosen:
        provenance = replace(provenance, remarks=(*provenance.remarks, _ENLARGED))
    if sample.treatment is None:
        errors = sample.y - out_of_bag * (1.0 if sample.exposure is None else sample.exposure)
    else:
        untreated = sample.y - sample.treatment * np.nan_to_num(out_of_bag, nan=response.mean)
        errors = untreated - mean_given_x(grower, untreated, growth, 4, linear=True)
    parts = sample, trees, out_of_bag, errors, arms
    return FittedForest(schema, provenance, growth, keep_missing, family, *parts)


def _require_possible(rule: Forest, grower: Grower, honest: bool) -> None:
    require_few_levels(grower.variables)
    if (rule.features or 0) > len(grower.variables):
        raise ValueError(
            f"features={rule.features} is more than the {len(grower.variables)} predictors"
        )
    if grower.units < (needed := 2 + honest):
        kind = "rows" if grower.clusters is None else "clusters"
        raise ValueError(
            f"this forest needs {needed} {kind} or more, so that some are out of bag, but has "
            f"{grower.units}" + " sample row" * (grower.sample.n == 1)
        )


def _leaf_limits(rule: Forest, grower: Grower, honest: bool) -> tuple[int, int]:
    """Return the least and greatest ``min_leaf`` to try, unless the forest would be too large."""
    n, sample = grower.sample.n, grower.sample
    filling, levels = grower.most_filling(honest), sum(len(v.levels) for v in grower.variables)
    weighted = any(part is not None for part in (sample.weights, sample.exposure, sample.treatment))
    # A tree has two nodes for each leaf, and an honest forest has a second one for its intervals.
    fixed = rule.trees * (1 + honest) * (4 * filling + n / 8 + 8 * levels)
    nodes = rule.trees * 2 * (24 if weighted else 16) * SHARE * n
    least = rule.min_leaf or max(int(np.ceil(nodes / _USUAL_BYTES)), 1 + honest)
    shares = (1 / least + 1 / _correction_leaf(least)) / 2 if honest else 1 / least
    if (needed := fixed + nodes * shares) > MAX_BYTES:
        raise ValueError(
            f"{rule} on {n:,} rows needs up to {needed / 1e9:,.1f} GB, and the limit is "
            f"{MAX_BYTES / 1e9:g} GB. Use fewer trees, a larger min_leaf, or Tree"
        )
    largest = grower.repeats * (_LARGEST_HONEST_LEAF if honest else _LARGEST_LEAF)
    return least, rule.min_leaf or max(least, largest)


def _centred_rows(schema: Schema, grower: Grower, growth: Growth) -> Centred:
    """Centre y and the treatment, unless the rows cannot show its effect."""
    assert schema.treatment is not None
    name, dose = schema.treatment.name, np.asarray(grower.sample.treatment)
    if name in schema.predictors.columns:
        raise ValueError(f"the treatment {name!r} cannot be a predictor too")
    others = dose != np.quantile(dose, 0.5, method="lower")
    units = others if grower.clusters is None else np.bincount(grower.clusters, others) > 0
    if others.sum() < _FEWEST_ROWS_OF_AN_ARM or units.sum() < 2:
        raise ValueError(f"too few rows or clusters differ in {name!r} for a forest. Use Tree")
    found = Centred.of(grower, growth)
    if found.overlap.mean() < 0.1:
        raise ValueError(
            f"the predictors all but decide the treatment {name!r}, so no rows that are alike "
            "differ in it. Leave out any predictor that the treatment defines or causes"
        )
    return found
