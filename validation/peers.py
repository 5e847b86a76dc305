"""Calling peers without their chatter."""

import contextlib
import io
import warnings


def quietly(function, *arguments, **options):
    """Call one of binsreg's functions without its notes, warnings or plot."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return function(*arguments, noplot=True, **options)
