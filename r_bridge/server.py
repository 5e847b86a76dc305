"""The one entry point that R calls."""

import warnings
from importlib import import_module
from typing import Any

import partreg
from r_bridge import exchange
from r_bridge.wire import Message, RFunctionError, decode, encode

version = partreg.__version__


def _answer(module: str, function: str, arguments: dict[str, Any]) -> Any:
    return getattr(import_module(f"r_bridge.{module}"), function)(**arguments)


def serve(request: Message) -> Message:
    """Answer a request. Errors and warnings go back as data, for R to signal."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            reply = encode(_answer(**decode(request)))
            problem = None
        except (Exception, KeyboardInterrupt) as error:
            kind = type(error).__name__
            expected = isinstance(error, ValueError | TypeError | OSError | RFunctionError)
            reply, problem = encode(None), str(error) if expected else f"{kind}: {error}"
    return [reply, encode(problem), encode([str(warning.message) for warning in caught])]


def export_object(value: Any) -> Message:
    """Return the message from which R builds a fit, a stable sequence or a frame."""
    return encode(exchange.as_parts(value))


def import_object(message: Message) -> Any:
    """Return the fit, stable sequence or frame in a message from R."""
    return exchange.as_object(decode(message))
