"""What a forest's summary says."""

from typing import TYPE_CHECKING

import numpy as np

from partreg.data.expression import count_rows
from partreg.estimation.forest import FittedForest
from partreg.forests.effects import variation_pvalue
from partreg.results.report import data_notes, effect_notes, listed
from partreg.results.summary import Summary

if TYPE_CHECKING:
    from partreg.results.forest import ForestResults


def _effect_notes(results: "ForestResults", fitted: FittedForest, alpha: float) -> list[str]:
    assert fitted.centred is not None and fitted.schema.treatment is not None
    certain, found = np.count_nonzero(~fitted.centred.overlap), results.average(alpha)
    without = f"{count_rows(int(certain))} whose treatment the predictors all but decide"
    given = "the predictors", without if certain else ""
    notes = effect_notes(fitted.schema.treatment, found, alpha, *given)
    if certain > results.nobs / 20:
        notes.append(
            "Poor overlap: near such rows, predictions fall back on the overall effect, with wide "
            "intervals. If whole groups were treated together, pass them as cluster=."
        )
    pvalue = variation_pvalue(fitted.response, fitted.estimates, fitted.grower.clusters)
    verdict = "do" if pvalue < alpha else "do not clearly"
    return [
        *notes,
        f"The differences between predicted effects {verdict} hold out of bag (p = {pvalue:.2g}). "
        + f"Importance is for those differences{', so it may be noise' * (pvalue >= alpha)}.",
    ]


def _notes(results: "ForestResults", fitted: FittedForest, alpha: float) -> list[str]:
    schema, record = fitted.schema, fitted.provenance
    notes = [
        *(_effect_notes(results, fitted, alpha) if fitted.centred else []),
        "Errors are out of bag: each row is predicted by the trees that did not see it. Importance "
        "is a predictor's share of the rise in that error when its values are shuffled.",
    ]
    if results.rsquared <= 0 and fitted.centred is None:
        notes.append("The forest predicts no better than the mean, so the importances are noise.")
    if record.freq_weights:
        notes.append(
            "A row's copies predict each other. If they are not separate cases, use weights=."
        )
    if record.missing > results.nobs / 10 and not fitted.keep_missing:
        notes.append("Many rows were dropped. With missing='keep', a forest uses rows with gaps.")
    if unseen := int(np.isnan(fitted.out_of_bag).sum()):
        notes.append(f"Every tree saw {count_rows(unseen)}, which the errors leave out.")
    notes += [
        f"Each tree saw whole clusters of {name} ({n:,} in all)." for name, n in record.clusters
    ]
    if not fitted.growth.honest:
        notes.append("Intervals for the estimates themselves need Forest(honest=True).")
    return [*notes, *record.remarks, *data_notes(record, schema)]


def summarise_forest(
    results: "ForestResults", fitted: FittedForest, alpha: float, max_rows: int | None
) -> Summary:
    """Return the summary of a forest."""
    growth, variables = fitted.growth, fitted.schema.predictors.variables
    facts = [
        ("Dep. Variable", fitted.schema.response),
        ("Predictors", listed([variable.name for variable in variables])),
        ("Partition", fitted.provenance.rule),
        ("Trees", f"{growth.trees:,}" + ", honest" * growth.honest),
        ("Tried at a split", f"{growth.features:,} of {len(variables):,}"),
        ("Smallest leaf", f"{growth.min_leaf:,}"),
        ("No. Observations", f"{results.nobs:,}"),
        ("Dropped (missing)", f"{fitted.provenance.missing:,}"),
        ("Leaves in a tree", f"{fitted.trees.leaf_count:,.0f}"),
        ("Splits lower", f"{fitted.family} deviance" if fitted.family else "Squared error"),
        ("Out-of-bag RMSE", f"{np.sqrt(results.mse_resid):,.6g}"),
        ("Out-of-bag R-squared", f"{results.rsquared:.3f}"),
    ]
    if (treatment := fitted.schema.treatment) is not None:
        found = results.average(alpha)
        facts.insert(1, ("Treatment", treatment.name))
        facts.insert(7, ("Average effect", f"{found.estimate:,.4g} ({found.se:,.3g})"))
    table = results.importance().sort_values(ascending=False, kind="stable")
    table = table.map("{:.1%}".format).reset_index()
    return Summary(
        "Random Forest Results", facts, [table], _notes(results, fitted, alpha), max_rows
    )
