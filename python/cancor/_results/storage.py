"""The saved form of a Result or Moments: named arrays in one .npz file, without pickle.

Pickles hold the same arrays, so they too outlast changes to the records in memory.
"""

import math
import os
from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cancor._inputs import UNKNOWN, Columns, Schema
from cancor._inputs.grid import Grid
from cancor._types import Array, Names

if TYPE_CHECKING:
    from zipfile import ZipFile

_Loaded = TypeVar("_Loaded")
FORMAT_VERSION = 2


class FormatError(ValueError):
    """Says how the contents differ from what this release can read."""


def _encode(label: Any) -> Any:
    """Return a label as JSON. One of a type that is not listed here is kept as its text."""
    import datetime

    if isinstance(label, Grid):
        coords = tuple((name, *coord) for name, coord in label.coords.items())
        return {"grid": _encode((tuple(label.sizes.items()), coords, tuple(label.stacks.items())))}
    if isinstance(label, np.ndarray):
        plain = label.view(np.int64) if label.dtype.kind in "mM" else label
        kind = label.dtype.str if label.dtype.kind in "biufmMU" else "O"
        return {"array": _encode((kind, label.shape, tuple(plain.ravel().tolist())))}
    if isinstance(label, np.generic) and label.dtype.kind in "biufU":
        label = label.item()
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_encode(part) for part in label]
    for kind in (datetime.datetime, datetime.date):
        if isinstance(label, kind) and not getattr(label, "nanosecond", 0):
            return {kind.__name__: label.isoformat()}
    return str(label)


def _decode(label: Any) -> Any:
    import datetime

    if isinstance(label, dict):
        ((kind, text),) = label.items()
        if kind == "grid":
            sizes, coords, stacks = _decode(text)
            return Grid(dict(sizes), {name: (dims, at) for name, dims, at in coords}, dict(stacks))
        if kind == "array":
            dtype, shape, values = _decode(text)
            return np.fromiter(values, dtype, len(values)).reshape(shape)
        return {"datetime": datetime.datetime, "date": datetime.date}[kind].fromisoformat(text)
    return tuple(map(_decode, label)) if isinstance(label, list) else label


_DETAILS = ("levels", "lags", "fills", "title")


def names_in(schema: Schema) -> dict[str, Any]:
    """Return the labels that a schema holds: each argument's names, and any details."""
    details = {
        f"{argument}.{detail}": value
        for argument, columns in schema.items()
        for detail in _DETAILS
        if (value := getattr(columns, detail)) is not getattr(Columns(), detail)
    }
    return {argument: columns.names for argument, columns in schema.items()} | details


def _schema_from(names: Mapping[str, Any], contents: Mapping[str, Array]) -> Schema:
    return {
        argument: Columns(
            names.get(argument),
            empty=contents.get(f"{argument.lower()}_empty"),
            **{
                detail: names[key]
                for detail in _DETAILS
                if (key := f"{argument}.{detail}") in names
            },
        )
        for argument in dict.fromkeys([*UNKNOWN, *(name for name in names if "." not in name)])
    }


def pack(
    kind: str, arrays: Mapping[str, Any], schema: Schema, groups: Array | None = None
) -> dict[str, Array]:
    import json

    labels = {argument: _encode(columns) for argument, columns in names_in(schema).items()}
    contents = {name: np.asarray(values) for name, values in arrays.items()}
    for argument, columns in schema.items():
        if columns.empty is not None:
            contents[f"{argument.lower()}_empty"] = columns.empty
    if groups is not None:
        if groups.dtype.kind in "OT":
            labels["groups"] = _encode(tuple(groups.flat))
        else:
            contents["groups"] = groups
    return contents | {
        "format_version": np.array(FORMAT_VERSION),
        "kind": np.array(f"cancor.{kind}"),
        "labels": np.frombuffer(json.dumps(labels).encode(), np.uint8),
    }


def unpack(
    contents: dict[str, Array], names: dict[str, Names] | None = None, groups: Array | None = None
) -> tuple[dict[str, Array], Schema, Array | None]:
    """Return the arrays in today's format, the columns and the groups. Pickles pass the labels."""
    import json

    kind = str(contents.get("kind"))
    if not kind.startswith("cancor."):
        raise FormatError("is not a cancor file: it was not written by .save()")
    if (version := int(contents["format_version"])) > FORMAT_VERSION:
        raise FormatError(
            f"has format version {version}, which is newer than this cancor reads "
            f"({FORMAT_VERSION}); upgrade cancor"
        )
    if names is None:
        stored = json.loads(contents["labels"].tobytes())
        names, groups = (
            {key: _decode(value) for key, value in stored.items()},
            contents.get("groups"),
        )
        if "groups" in names:
            groups = np.fromiter(names.pop("groups") or (), object).reshape(contents["ok"].shape)
    if kind == "cancor.Moments" and version == 1:  # It had no bases, and no record of the digits.
        contents = contents | dict.fromkeys(("x_basis", "y_basis", "digits"), np.empty(0))
    return contents, _schema_from(names, contents), groups


def check_schema(schema: Schema, sizes: Mapping[str, int]) -> None:
    for argument, size in sizes.items():
        names, levels, empty, lags, *_ = schema[argument]
        size //= len(lags or [0])
        given = size if levels is None else len(levels)
        if (
            (names is not None and len(names) != given)
            or (levels is not None and sum(len(own or [0]) for own in levels) != size)
            or (empty is not None and (empty.dtype != bool or empty.shape[-1:] != (size,)))
        ):
            raise ValueError(f"the names of {argument} do not fit its columns")


def save(path: str | PathLike[str], contents: Mapping[str, Any]) -> None:
    """Write beside the target and then rename, so that a failure leaves any old file whole."""
    import shutil

    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device.
        with open(path, "wb") as file:
            return np.savez(file, **contents)
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".cancor-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            replaceable = not os.path.exists(target) or _take_over(target, temporary)
            np.savez(file, **contents)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replaceable else shutil.copyfile)(temporary, target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        if os.path.exists(temporary):
            os.remove(temporary)


def _take_over(old: str, new: str) -> bool:
    """Give a new file the owner and mode of an old one, and say whether that was allowed."""
    wanted, own = os.stat(old), os.stat(new)
    os.chmod(new, wanted.st_mode)
    try:
        if (wanted.st_uid, wanted.st_gid) != (own.st_uid, own.st_gid):
            os.chown(new, wanted.st_uid, wanted.st_gid)
    except PermissionError:
        return False
    return True


def _read_member(archive: "ZipFile", name: str, file_size: int) -> Array:
    """Read an array, once its header has proved to claim no more than the file can hold."""
    member = archive.getinfo(name)
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) != (1, 0):
            raise ValueError(f"{name} has an unknown header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        most = file_size * (1032 if member.compress_type else 1)  # Deflate's best ratio.
        if math.prod(shape) * dtype.itemsize > min(member.file_size, most):
            raise ValueError(f"{name} claims more data than the file holds")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def read(path: str | PathLike[str], restore: Callable[[dict[str, Array]], _Loaded]) -> _Loaded:
    import zipfile
    import zlib

    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = os.fstat(file.fileno()).st_size
                members = archive.namelist() if "kind.npy" in archive.namelist() else []
                return restore({name[:-4]: _read_member(archive, name, size) for name in members})
        except FormatError as error:
            raise ValueError(f"{os.fspath(path)!r} {error}") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            LookupError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(
                f"{os.fspath(path)!r} is truncated, damaged or not a cancor file ({error})"
            ) from error
