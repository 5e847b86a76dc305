"""The transport for R inside Python, on rpy2's low-level interface so that no converter applies."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import rpy2.rinterface as rinterface
import rpy2.robjects as robjects

from r_bridge import server
from r_bridge.installing import install
from r_bridge.wire import decode

_BASE = rinterface.baseenv


class _View:
    """The memory of an R vector. Unlike rpy2's own view, it keeps the vector from R's collector."""

    def __init__(self, vector: Any) -> None:
        self.vector = vector
        self.__array_interface__ = np.asarray(vector).__array_interface__


def _receive(value: Any) -> Any:
    if isinstance(value, rinterface.ListSexpVector):
        return [_receive(item) for item in value]
    if isinstance(value, rinterface.SexpClosure):
        return lambda message: _receive(value(_send(message)))
    array = np.asarray(_View(value)) if len(value) else np.empty(0)
    return array.tobytes() if isinstance(value, rinterface.ByteSexpVector) else array


def _send(message: Any) -> Any:
    if isinstance(message, list):
        return rinterface.ListSexpVector([_send(item) for item in message])
    numeric = isinstance(message, np.ndarray)
    vector = rinterface.FloatSexpVector if numeric else rinterface.ByteSexpVector
    return vector.from_memoryview(memoryview(message)) if len(message) else vector([])


def _serve(request: Any) -> Any:
    return _send(server.serve(_receive(request)))


# R aborts if it calls this after Python has collected it, so it lives as long as the module.
_SERVE = rinterface.rternalize(_serve)


@cache
def _namespace() -> Any:
    """Load the R package from R's temporary folder, and connect it to this process."""
    library = _BASE["tempfile"]("library")
    install(library[0], "--no-byte-compile", "--no-test-load", "--no-staged-install")
    namespace = _BASE["loadNamespace"]("partreg", library)
    namespace["connect"](_SERVE)
    return namespace


class RFrame(Mapping[str, pd.Series]):
    """An R data.frame whose columns cross when they are first asked for."""

    def __init__(self, frame: Any) -> None:
        self._frame = _namespace()["crossing_columns"](frame)
        outline = decode(_receive(_namespace()["export_outline"](frame)))
        self._names, labels = outline["names"], outline["labels"]
        self._columns: dict[str, pd.Series] = {}
        self.index = pd.Index(
            range(outline["rows"]) if labels is None else labels["labels"].tolist()
        )

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._columns:
            message = _namespace()["export_column"](self._frame, self._names.index(name) + 1)
            self._columns[name] = decode(_receive(message))[name]
            self._columns[name].index = self.index
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def attach() -> None:
    """Put the R package on R's search path."""
    namespace = _namespace()
    if "package:partreg" not in _BASE["search"]():
        _BASE["attachNamespace"](namespace)


def to_r(value: Any) -> Any:
    """See ``r_bridge.to_r``."""
    converted = _namespace()["import_object"](_send(server.export_object(value)))
    # A converter of the user's would turn the object into a Python list and lose its class.
    with robjects.default_converter.context() as converter:
        return converter.rpy2py(converted)


def to_python(value: Any) -> Any:
    """See ``r_bridge.to_python``."""
    known = {"partreg", "stable_sequence", "data.frame"}
    if not isinstance(value, rinterface.Sexp) or known.isdisjoint(value.rclass):
        raise TypeError(f"expected an R fit, stable sequence or data.frame, not {type(value)}")
    return server.import_object(_receive(_namespace()["export_object"](value)))
