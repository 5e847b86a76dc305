"""What a forest's summary says."""

import numpy as np
import pandas as pd

from partreg.core.data.expression import count_rows
from partreg.effects.task import effect_notes
from partreg.fitting.cell_tables import one_estimate
from partreg.forests.fitted import FittedForest
from partreg.results.report import data_notes, listed
from partreg.results.summary import Summary


def _effect_notes(fitted: FittedForest, found: pd.Series, alpha: float) -> list[str]:
    assert fitted.centred is not None and fitted.schema.treatment is not None
    certain = np.count_nonzero(~fitted.centred.overlap)
    without = f"{count_rows(int(certain))} whose treatment the predictors all but decide"
    given = "the predictors", without if certain else ""
    notes = effect_notes(fitted.schema.treatment, found, alpha, *given)
    if certain > fitted.sample.n / 20:
        notes.append(
            "Poor overlap: near such rows, predictions fall back on the overall effect, with wide "
            "intervals. If whole groups were treated together, pass them as cluster=."
        )
    pvalue = fitted.variation_pvalue
    verdict = "do" if pvalue < alpha else "do not clearly"
    return [
        *notes,
        f"The differences between predicted effects {verdict} hold out of bag (p = {pvalue:.2g}). "
        "Importance is for those differences.",
    ]


def _notes(fitted: FittedForest) -> list[str]:
    schema, record = fitted.schema, fitted.provenance
    notes = [
        "Errors are out of bag: each row is predicted by the trees that did not see it. Importance "
        "is a predictor's share of the rise in that error when its values are shuffled.",
    ]
    if not fitted.has_signal:
        notes.append("The differences between predictions may be noise, so every importance is 0.")
    if record.missing > fitted.sample.n / 10 and not fitted.keep_missing:
        notes.append("Many rows were dropped. With missing='keep', a forest uses them too.")
    if unseen := int(np.isnan(fitted.out_of_bag).sum()):
        notes.append(f"Every tree saw {count_rows(unseen)}, which the errors leave out.")
    notes += [
        f"Each tree saw whole clusters of {name} ({n:,} in all)." for name, n in record.clusters
    ]
    if not fitted.growth.honest:
        notes.append("Intervals for the estimates themselves need Forest(honest=True).")
    return [*notes, *record.remarks, *data_notes(record, schema)]


def summarise_forest(fitted: FittedForest, alpha: float, max_rows: int | None) -> Summary:
    """Return the summary of a forest."""
    growth, variables = fitted.growth, fitted.schema.predictors.variables
    facts = [
        ("Dep. Variable", fitted.schema.response),
        ("Predictors", listed([variable.name for variable in variables])),
        ("Partition", fitted.provenance.rule),
        ("Trees", f"{growth.trees:,}" + ", honest" * growth.honest),
        ("Tried at a split", f"{growth.features:,} of {len(variables):,}"),
        ("Smallest leaf", f"{growth.min_leaf:,}"),
        ("No. Observations", f"{fitted.sample.n:,}"),
        ("Dropped (missing)", f"{fitted.provenance.missing:,}"),
        ("Leaves in a tree", f"{fitted.trees.leaf_count:,.0f}"),
        ("Splits lower", f"{fitted.family} deviance" if fitted.family else "Squared error"),
        ("Out-of-bag RMSE", f"{np.sqrt(fitted.mean_squared_error):,.6g}"),
        ("Out-of-bag R-squared", f"{fitted.rsquared:.3f}"),
    ]
    notes = _notes(fitted)
    if (treatment := fitted.schema.treatment) and (average := fitted.average()):
        found = one_estimate(*average, alpha)
        notes = _effect_notes(fitted, found, alpha) + notes
        facts.insert(1, ("Treatment", treatment.name))
        facts.insert(7, ("Average effect", f"{found.estimate:,.4g} ({found.se:,.3g})"))
    table = fitted.importances.rename(columns={"se": "std err"})
    table = table.sort_values("importance", ascending=False, kind="stable").dropna(axis=1)
    table = table.map("{:.1%}".format).reset_index()
    return Summary("Random Forest Results", facts, [table], notes, max_rows)
