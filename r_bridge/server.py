"""The one entry point that R calls."""

import warnings
from importlib import import_module
from typing import Any

import partreg
from r_bridge import exchange
from r_bridge.fits import has_cells
from r_bridge.wire import Message, RFunctionError, decode, encode

_ONE_PARTITION = (
    "this needs the cells or coefficients of one partition, and a forest averages many. For that, "
    "fit partition = tree()"
)

version = partreg.__version__


def _answer(module: str, function: str, arguments: dict[str, Any]) -> Any:
    return getattr(import_module(f"r_bridge.{module}"), function)(**arguments)


def _problem(error: BaseException) -> str | bool:
    """Return an error's message, or True for Ctrl-C."""
    if isinstance(error, KeyboardInterrupt):
        return True
    if isinstance(error, AttributeError):
        if error.name == "baseline":
            return str(error)
        if isinstance(error.obj, partreg.Results) and not has_cells(error.obj):
            # Python's message names an attribute, which means nothing in R.
            return _ONE_PARTITION
    expected = isinstance(error, ValueError | TypeError | OSError | RFunctionError)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def serve(request: Message) -> Message:
    """Answer a request. Errors and warnings go back as data, for R to signal."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            reply = encode(_answer(**decode(request)))
            problem = None
        except (Exception, KeyboardInterrupt) as error:
            reply, problem = encode(None), _problem(error)
    return [reply, encode(problem), encode([str(warning.message) for warning in caught])]


def export_object(value: Any) -> Message:
    """Return the message from which R builds a fit, a stable sequence or a frame."""
    return encode(exchange.as_parts(value))


def import_object(message: Message) -> Any:
    """Return the fit, stable sequence or frame in a message from R."""
    return exchange.as_object(decode(message))
