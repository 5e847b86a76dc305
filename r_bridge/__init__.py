"""Calling partreg from R.

The R package in ``package/`` sends requests to ``r_bridge.server``: through rpy2 when R runs inside
Python, and through reticulate when Python runs inside R. Importing this module starts neither.
"""

from typing import Any

from r_bridge.installing import install, package_path

__all__ = ["attach", "install", "package_path", "to_python", "to_r"]


def attach() -> None:
    """Let R code run through rpy2 call ``partreg()``. Nothing needs to be installed in R."""
    from r_bridge import embedded

    embedded.attach()


def to_r(value: Any) -> Any:
    """Return a fit, a stable sequence or a pandas DataFrame as an R object.

    Parameters
    ----------
    value : PartitionResults, GroupedResults, ForestResults, StableSequence or DataFrame

    Returns
    -------
    rpy2 object
        Assign it in ``rpy2.robjects.globalenv``, or pass it to an R function.
    """
    from r_bridge import embedded

    return embedded.to_r(value)


def to_python(value: Any) -> Any:
    """Return an R fit, stable sequence or data.frame as a Python object.

    Parameters
    ----------
    value : rpy2 object

    Returns
    -------
    PartitionResults, GroupedResults, ForestResults, StableSequence or DataFrame
        A frame keeps its missing values, factors, dates and row names, and loses list columns.
    """
    from r_bridge import embedded

    return embedded.to_python(value)
