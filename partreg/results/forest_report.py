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


def _notes(results: "ForestResults", fitted: FittedForest, alpha: float) -> list[str]:
    schema, record, notes = fitted.schema, fitted.provenance, []
    if fitted.centred is not None and schema.treatment is not None:
        notes += effect_notes(schema.treatment, results.average(alpha), alpha, "the predictors")
        pvalue = variation_pvalue(fitted.response, fitted.estimates, fitted.grower.clusters)
        verdict = "do" if pvalue < alpha else "may be noise, as they do not clearly"
        notes.append(
            f"The differences between predicted effects {verdict} hold out of bag "
            f"(p = {pvalue:.2g})."
        )
        if certain := fitted.centred.certain:
            notes.append(
                "Poor overlap: the predictors all but decide the treatment of "
                f"{count_rows(certain)}, whose effects are extrapolated from other rows."
            )
    notes.append(
        "Errors are out of bag: each row is predicted by the trees that did not see it. Importance "
        "is a predictor's share of the rise in that error when its values are shuffled."
    )
    if not results.rsquared > 0 and fitted.centred is None:
        notes.append("The forest predicts no better than the mean, so the importances are noise.")
    if unseen := int(np.isnan(fitted.out_of_bag).sum()):
        notes.append(f"Every tree saw {count_rows(unseen)}, which the errors leave out.")
    notes += [
        f"Each tree saw whole clusters of {name} ({n:,} in all)." for name, n in record.clusters
    ]
    if not fitted.growth.honest:
        notes.append("Intervals are for a new y. For the curve, use Forest(honest=True).")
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
    table = results.importance().sort_values(ascending=False, kind="stable")
    table = table.map("{:.1%}".format).reset_index()
    return Summary(
        "Random Forest Results", facts, [table], _notes(results, fitted, alpha), max_rows
    )
