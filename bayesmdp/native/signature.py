"""What a model's C functions take and give. It is kept on disk, so reading it needs no PyMC."""

from typing import NamedTuple


class Input(NamedTuple):
    """An array that the functions take: a `pm.Data`, or the length of a dimension."""

    name: str
    dtype: str


class Output(NamedTuple):
    """A parameter or Deterministic, with the name of each axis."""

    dims: tuple[str, ...]
    dtype: str


class Signature(NamedTuple):
    """`free` holds the number of axes of each unconstrained variable."""

    inputs: list[Input]
    free: dict[str, int]
    outputs: dict[str, Output]
