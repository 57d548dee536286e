"""What the parts of a family share."""

from typing import Any


class Part:
    """One side of a family: its task, its forecaster or its narrator.

    A large family has a class for each part. A small one writes the few hooks that it needs as methods of its
    own, which then stand in for the part's.
    """

    def __init__(self, family: Any) -> None:
        self.family = family
        vars(self).update(
            {name: getattr(family, name) for name in self.hooks() if hasattr(type(family), name)}
        )

    @classmethod
    def hooks(cls) -> list[str]:
        """The names that this kind of part offers to the layers above."""
        kind = next(base for base in cls.__mro__ if Part in base.__bases__)
        return [name for name in vars(kind) if not name.startswith("_")]
