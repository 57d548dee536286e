"""A policy as one zip file: its fields as JSON, and its arrays in NumPy's format. It holds no code and no pickle."""

import io
import json
import re
import zipfile
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import bayesmdp
from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import MOST_BYTES, read_bytes, unpacked_size
from bayesmdp.problems import MDP, POMDP, Stages

FORMAT_VERSION = 1
MOST_UNPACKED_BYTES = 2_000_000_000

SOLVER_SUFFIXES = (".alpha", ".pg")

_OTHER_FORMATS = (".csv", ".tsv", ".txt", ".json", ".xlsx", ".html", ".nc", ".toml")
_CONTENTS = "policy.json"
_DAMAGED = "is damaged, or is not a saved policy. Solve again, and save the result."
_OWN_MODULE = re.compile(r"bayesmdp\.(policies|scoring|planning|families|problems)(\.[a-z_]+)+")
_SHARED_ARGUMENTS = (
    *("transition", "reward", "discount", "initial", "states", "actions", "measures"),
    *("available", "duration", "reward_variance"),
)
_ARGUMENTS = {
    Stages: ("stages", "repeat"),
    MDP: _SHARED_ARGUMENTS,
    POMDP: (*_SHARED_ARGUMENTS, "observation", "observation_reward", "observations", "known"),
}

# The number of each array, by its identity, since stages share theirs.
type _Arrays = dict[int, tuple[int, np.ndarray]]


def save_policy(policy: Any, path: PathLike) -> None:
    """Write a policy for `load_policy`, or a text as it is."""
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise InputError(
            f"A saved policy is no {suffix} file. Name it like best.policy. For a table of an MDP's actions, "
            "use solution.table or policy.to_dict()."
        )
    content = policy.encode() if isinstance(policy, str) else _packed(policy)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def load_policy(path: PathLike) -> Any:
    """Open what `policy.save` wrote, with this or any earlier release.

    Args:
        path: The file.

    Returns:
        The policy, with the model that it filters with.
    """
    content = read_bytes(path)
    if Path(path).suffix.lower() in SOLVER_SUFFIXES:
        raise InputError(
            f"{path} is for other programs, and lacks the model. Save and load a name like best.policy."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            policy, fault = _read(archive)
    except Exception as error:  # Damage shows under many types, in zlib, JSON, NumPy and the constructors.
        raise InputError(f"{path} {_DAMAGED}") from error
    if not isinstance(policy, bayesmdp.Policy):
        raise InputError(f"{path} {fault}")
    return policy


def _read(archive: zipfile.ZipFile) -> tuple[Any, str]:
    """What the archive holds, and what to say if that is no policy."""
    if unpacked_size(archive) > MOST_UNPACKED_BYTES:
        return None, f"unpacks to more than the limit of {MOST_UNPACKED_BYTES // 10**9} GB."
    contents = json.loads(_unpacked(archive, _CONTENTS))
    if (version := int(contents["format"])) > FORMAT_VERSION:
        return (
            None,
            f"has format {version}, from a newer bayesmdp. This one reads format {FORMAT_VERSION}: upgrade it.",
        )
    return _decoded(contents["policy"], archive), _DAMAGED


def _packed(policy: Any) -> bytes:
    arrays: _Arrays = {}
    contents = {"format": FORMAT_VERSION, "version": bayesmdp.__version__, "policy": _encoded(policy, arrays)}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        # Parts that are opened by name carry no time, so the same policy gives the same bytes.
        with archive.open(_CONTENTS, "w") as file:
            file.write(json.dumps(contents).encode())
        for number, array in arrays.values():
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
        size = unpacked_size(archive)
    if size > MOST_UNPACKED_BYTES or buffer.tell() > MOST_BYTES:
        raise InputError(
            "This policy is too large to load again. Solve with a larger tol or a shorter horizon."
        )
    return buffer.getvalue()


def _encoded(value: Any, arrays: _Arrays) -> Any:
    """`value` for JSON. Anything but a plain value becomes an object whose first key says what it is."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple | list):
        return [_encoded(item, arrays) for item in value]
    if isinstance(value, range):
        return {"range": len(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return {"array": arrays.setdefault(id(value), (len(arrays), value))[0]}
    if sp.issparse(value):
        return {"sparse": _encoded([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, dict):
        return {"dict": _encoded(list(value.items()), arrays)}
    kind = type(value)
    if not _OWN_MODULE.fullmatch(kind.__module__) or not (kind in _ARGUMENTS or is_dataclass(kind)):
        raise InputError(
            f"This policy cannot be saved, since it holds a {kind.__name__}, and a policy file holds no code. "
            "Keep your own rule in a Python file."
        )
    names = _ARGUMENTS.get(kind) or [field.name for field in fields(value) if field.init]
    supplied = {name: _encoded(getattr(value, name), arrays) for name in names}
    return {"kind": kind.__name__, "module": kind.__module__, "fields": supplied}


def _decoded(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case list():
            return tuple(_decoded(item, archive) for item in value)
        case {"range": count}:
            return range(count)
        case {"array": number}:
            array = np.lib.format.read_array(
                io.BytesIO(_unpacked(archive, f"{number}.npy")), allow_pickle=False
            )
            array.flags.writeable = False
            return array
        case {"sparse": parts}:
            *arrays, shape = _decoded(parts, archive)
            return sp.csr_array(tuple(arrays), shape)
        case {"dict": items}:
            return dict(_decoded(items, archive))
        case dict():
            supplied = {name: _decoded(item, archive) for name, item in value["fields"].items()}
            return _own_class(value["kind"], value["module"])(**supplied)
    return value


def _own_class(name: str, module: str) -> Any:
    """One of the package's own records. A public name finds it even after it has moved."""
    if not _OWN_MODULE.fullmatch(module):
        raise TypeError(module)
    kind = getattr(bayesmdp if name in dir(bayesmdp) else import_module(module), name)
    if not (kind in _ARGUMENTS or is_dataclass(kind)) or not _OWN_MODULE.fullmatch(kind.__module__):
        raise TypeError(name)
    return kind


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    """A part of a zip file. Asking for its declared size bounds the memory, and reaching its end checks the CRC."""
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size + 1)
