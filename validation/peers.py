"""Calling peers without their chatter."""

import contextlib
import io
import warnings

import pandas as pd


@contextlib.contextmanager
def _silence():
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def quietly(function, *arguments, **options):
    """Call one of binsreg's functions without its notes, warnings or plot."""
    with _silence():
        return function(*arguments, noplot=True, **options)


def rdrobust(y, x, vce="nn", **options):
    """Return rdrobust's answer under the names of ``jump``."""
    import rdrobust as peer

    with _silence():
        found = peer.rdrobust(y, x, vce=vce.lower(), **options)
    estimates = found.coef.iloc[0, 0], found.coef.iloc[2, 0], found.se.iloc[2, 0]
    values = [*estimates, *found.ci.iloc[2], found.pv.iloc[2, 0], *found.bws.iloc[:, 0], *found.N_h]
    names = "estimate estimate_corrected se ci_lower ci_upper pvalue bandwidth bias_bandwidth"
    return pd.Series(values, [*names.split(), "n_left", "n_right"])
