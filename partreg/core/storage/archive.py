"""Writing the file atomically, and reading it back with its version checked."""

import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

FORMAT = "partreg"
VERSION = 3
_MANIFEST = "manifest.json"
# More bytes than this would take seconds to compress.
_MOST_COMPRESSED = 1 << 25

File = str | os.PathLike[str] | BinaryIO


def _write_zip(
    file: BinaryIO, manifest: Mapping[str, Any], arrays: Sequence[np.ndarray], compress: bool
) -> None:
    text = json.dumps(manifest, allow_nan=False)
    is_small = len(text) + sum(array.nbytes for array in arrays) <= _MOST_COMPRESSED
    method = zipfile.ZIP_DEFLATED if compress and is_small else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, method)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def write_archive(
    file: File,
    kind: str,
    content: Any,
    arrays: Sequence[np.ndarray],
    *,
    compress: bool = False,
    version: int | None = None,
) -> None:
    """Write a model. A path keeps its old contents until the new ones are complete."""
    manifest = {"format": FORMAT, "version": version or VERSION, "kind": kind, "content": content}
    manifest["shapes"] = [array.shape for array in arrays]
    if not isinstance(file, str | os.PathLike):
        _write_zip(file, manifest, arrays, compress)
        return
    path = Path(file).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path.name}: there is no folder {path.parent}")
    if path.is_dir():
        raise IsADirectoryError(f"cannot save to {path}, which is a folder. Give a file's name")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            _write_zip(stream, manifest, arrays, compress)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class DamagedFileError(ValueError):
    """A file that is not a whole saved model."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"the file is truncated, damaged or not a saved partreg model ({cause})")


def read_archive(file: File) -> tuple[int, str, Any, list[np.ndarray]]:
    """Return a file's format version, its kind of model, its content and its arrays."""
    data = (
        Path(file).expanduser().read_bytes() if isinstance(file, str | os.PathLike) else file.read()
    )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # save() compresses only small files, so one that swells like this is not its work.
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > max(100 * len(data), 2 * _MOST_COMPRESSED):
                raise ValueError("it unpacks to over 100 times its size")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise ValueError(f"its format is {manifest['format']!r}")
            version = int(manifest["version"])
            count = len(archive.namelist()) - 1 if version <= VERSION else 0
            members = (io.BytesIO(archive.read(f"{number}.npy")) for number in range(count))
            arrays = [np.load(member, allow_pickle=False) for member in members]
            shapes = [list(array.shape) for array in arrays]
            if 1 < version <= VERSION and manifest["shapes"] != shapes:
                raise ValueError("its arrays do not have the shapes that were saved")
    except Exception as error:
        raise DamagedFileError(error) from error
    if version > VERSION:
        raise ValueError(
            f"the file has format version {version}, and this partreg reads up to {VERSION}. "
            "Upgrade partreg to open it"
        )
    return version, manifest.get("kind"), manifest.get("content"), arrays
