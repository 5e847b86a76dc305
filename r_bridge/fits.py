"""Making, saving and loading fits, and holding them while R has a handle on them."""

import copy
import uuid
from collections.abc import Iterable
from typing import Any

import pandas as pd

import partreg

_FAMILIES = {
    "binomial": "Binomial",
    "poisson": "Poisson",
    "gaussian": "Gaussian",
    "Gamma": "Gamma",
    "inverse.gaussian": "InverseGaussian",
    "negative.binomial": "NegativeBinomial",
    "Tweedie": "Tweedie",
}
_LINKS = {
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
    "log": "Log",
    "identity": "Identity",
    "sqrt": "Sqrt",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
    "power": "Power",
}

_held: dict[str, Any] = {}


def find(token: str, group: int | None = None, baseline: bool = False) -> Any:
    """Return a held fit, or that of one of its groups, counted from 1, or its baseline."""
    fit = _held[token] if group is None else list(_held[token].values())[group - 1]
    return fit.baseline if baseline else fit


def single(handle: dict[str, Any], name: str) -> Any:
    """Return a fit for something that groups do not have together."""
    fit = find(**handle)
    if isinstance(fit, partreg.GroupedResults):
        raise ValueError(f"{name} needs one group's fit, such as fit$groups[[1]]")
    return fit


def release(tokens: Iterable[str]) -> None:
    """Forget the fits whose handles R has collected."""
    for token in tokens:
        _held.pop(token, None)


def each_group(fit: Any) -> list[Any]:
    """Return the fit of each group, or the one fit if there are no groups."""
    return list(fit.values()) if isinstance(fit, partreg.GroupedResults) else [fit]


def has_cells(fit: Any) -> bool:
    """Tell whether a fit is on one partition, and so has coefficients."""
    return isinstance(fit, partreg.PartitionResults)


def stored_part(fit: Any) -> dict[str, Any]:
    """Return the little that an R object stores of one fit."""
    if not has_cells(fit):
        return {"nobs": fit.nobs}
    params = fit.params
    return {"labels": params.index, "values": params, "nobs": fit.nobs, "df_resid": fit.df_resid}


def hold(fit: Any) -> dict[str, Any]:
    """Keep a fit. Return its token, and what an R object stores."""
    grouped, parts = isinstance(fit, partreg.GroupedResults), [*map(stored_part, each_group(fit))]
    # Unlike a counter, this cannot clash with a token from a fork or from an earlier process.
    token = uuid.uuid4().hex
    _held[token] = fit
    made = {"token": token, "parts": parts}
    if grouped:
        return made | {"by": fit.by, "levels": pd.Series(list(fit))}
    return made | {"kind": fit._KIND, "memory": float(fit._bytes)}


def make_rule(name: str, options: dict[str, Any]) -> Any:
    """Return the rule that an R object describes."""
    return getattr(partreg, name)(**options)


def describe_rule(name: str, options: dict[str, Any]) -> str:
    """Check a rule's options, and return it as text."""
    return str(make_rule(name, options))


def _family(
    family: str, link: str, theta: float | None, power: float | None = None, **extra: float
) -> Any:
    from statsmodels.genmod import families

    name = family.removeprefix("quasi")
    for option, value, known in (("family", name, _FAMILIES), ("link", link, _LINKS)):
        if value not in known:
            raise ValueError(f"{option} must be one of {', '.join(known)}, not {value}")
    function = getattr(families.links, _LINKS[link])(*[] if power is None else [power])
    extra |= {} if theta is None else {"alpha": 1 / theta}
    made = getattr(families, _FAMILIES[name])(function, check_link=False, **extra)
    made.quasi = name != family
    return made


def _model_options(
    data: pd.DataFrame,
    partition: Any,
    family: dict[str, Any] | None,
    controls: list[list[str]],
    absorb: list[list[str]],
    cluster: list[str],
    **options: Any,
) -> dict[str, Any]:
    """Return R's options as the model takes them. A term lists the columns that it multiplies."""
    return {
        "partition": make_rule(**partition) if isinstance(partition, dict) else partition,
        "family": family and _family(**family),
        "controls": list(map(tuple, controls)) or None,
        "absorb": list(map(tuple, absorb)) or None,
        "cluster": data[cluster] if cluster else None,
        **options,
    }


def run(data: pd.DataFrame, response: str, predictors: list[str], **options: Any) -> Any:
    """Fit columns that R has evaluated."""
    options = _model_options(data, **options)
    model = partreg.PartitionRegression.from_columns(data, response, predictors, **options)
    # A copy of the model does not refer to the frame, so R can free what it sent.
    return copy.copy(model).fit()


def fit(**options: Any) -> dict[str, Any]:
    """Fit, and hold the result."""
    return hold(run(**options))


def polynomial(token: str, degree: int) -> dict[str, Any]:
    """Fit a polynomial to a held fit's rows, and hold the result."""
    return hold(_held[token].fit_polynomial(degree))


def conditions_path(
    data: pd.DataFrame,
    response: str,
    predictors: list[str],
    schedule: list[dict[str, Any]] | None,
    **options: Any,
) -> pd.DataFrame:
    """Follow the conditions along subsamples. ``schedule`` has a rule for each of the sizes."""
    options = _model_options(data, **options)
    if schedule is not None:
        rules = zip(options["sizes"], schedule, strict=True)
        options["partition"] = {size: make_rule(**rule) for size, rule in rules}.get
    # The formula is written in made-up names, since the user's must never be read as code.
    aliases = {f"v{uuid.uuid4().hex}": data[name] for name in [response, *predictors]}
    y, *x = aliases
    formula = f"{y} ~ {' + '.join(x)}"
    return partreg.conditions_path(formula, data.assign(**aliases), **options).reset_index()


def adopt(fit: Any) -> dict[str, Any]:
    """Hold a fit that R did not make, and name its variables."""
    model = each_group(fit)[0].model
    predictors = [variable.name for variable in model.variables]
    return {**hold(fit), "response": model.endog_names, "predictors": predictors}
