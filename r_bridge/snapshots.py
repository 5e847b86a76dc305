"""A fit as the bytes that an R object carries, less the columns that its model frame has too."""

import io
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import partreg
from partreg.core.storage.archive import read_archive, write_archive
from r_bridge import fits

_SHARING = "shared with R"
# Smaller arrays are not worth the search.
_LEAST_ROWS = 100
_COMPARED_FIRST = 20


def _numbers(data: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the columns of numbers, and the codes of factors."""
    found = {
        name: column.cat.codes if column.dtype == "category" else column
        for name, column in data.items()
    }
    return {
        name: column.to_numpy(np.float64, na_value=np.nan)
        for name, column in found.items()
        if column.dtype.kind in "fiub"
    }


def _sources(
    line: np.ndarray, columns: dict[str, np.ndarray], arrays: list[np.ndarray]
) -> Iterator[list[Any]]:
    """Find the columns that equal a line: whole, or at the rows that one of the arrays lists."""
    lists = [n for n, a in enumerate(arrays) if a.dtype == np.intp and a.shape == line.shape]
    for name, column in columns.items():
        for number in [None] * (len(column) == len(line)) + lists:
            if all(
                np.array_equal(_taken(column, arrays, number, end), line[:end], equal_nan=True)
                for end in (_COMPARED_FIRST, None)
            ):
                yield [name, number, _checksum(_taken(column, arrays, number))]


def _taken(
    column: np.ndarray, arrays: list[Any], number: int | None, end: int | None = None
) -> Any:
    return column[:end] if number is None else column.take(arrays[number][:end], mode="clip")


def _checksum(line: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(line).data)


def save(token: str, data: pd.DataFrame | None) -> bytes:
    """Return a held fit, with its rows if it has them. ``data`` is what it was fitted to."""
    value, file = fits.find(token), io.BytesIO()
    try:
        value.save(file, keep_data=True)
    except ValueError:
        # It was loaded from a file without rows. Any other cause will be raised again.
        value.save(file)
    if data is None:
        return file.getvalue()
    _, kind, content, arrays = read_archive(io.BytesIO(file.getvalue()))
    columns, shared, file = _numbers(data), [], io.BytesIO()
    for number, array in enumerate(arrays):
        if array.dtype == np.float64 and array.ndim in (1, 2) and array.shape[-1] >= _LEAST_ROWS:
            lines = np.atleast_2d(array)
            sources = [next(_sources(line, columns, arrays), None) for line in lines]
            if any(sources):
                shared.append([number, array.shape, sources])
                arrays[number] = lines[[source is None for source in sources]]
    write_archive(file, _SHARING, [kind, content, shared], arrays)
    return file.getvalue()


def _whole(saved: bytes, data: pd.DataFrame) -> bytes:
    version, kind, content, arrays = read_archive(io.BytesIO(saved))
    if kind != _SHARING:
        return saved
    (kind, content, shared), columns, file = content, _numbers(data), io.BytesIO()

    def line_from(name: str, number: int | None, checksum: int) -> np.ndarray:
        if (
            name not in columns
            or _checksum(line := _taken(columns[name], arrays, number)) != checksum
        ):
            raise ValueError(f"{name} has changed in the fit's model frame since it was saved")
        return line

    for number, shape, sources in shared:
        own = iter(arrays[number])
        lines = [next(own) if source is None else line_from(*source) for source in sources]
        arrays[number] = np.reshape(lines, shape)
    write_archive(file, kind, content, arrays, version=version)
    return file.getvalue()


def revive(saved: bytes, data: pd.DataFrame | None) -> dict[str, Any]:
    """Hold the fit that some bytes contain."""
    file = io.BytesIO(saved if data is None else _whole(saved, data))
    # They come from an R object, which could hold any code itself.
    return fits.hold(partreg.load(file, trusted=True))
