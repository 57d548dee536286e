"""Advice on the water: where things stand after the latest records, and what to do next."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayesmdp.core.display import Block, Displayed


@dataclass(frozen=True, repr=False)
class Advice(Displayed):
    """What to do next.

    Attributes:
        action: The name of the next action.
        belief: The chance of each hidden state, with the uncertainty in the parameters included.
        sentence: Both, in plain words.
    """

    action: str
    belief: Mapping[str, float]
    sentence: str

    def _blocks(self) -> Sequence[Block]:
        return [self.sentence, self.belief]


class Advisor(ABC):
    """Follows new records as they come."""

    @property
    @abstractmethod
    def advice(self) -> Advice:
        """The advice after all the records so far."""

    @abstractmethod
    def update(self, **row: Any) -> Advice:
        """Take one more row, such as `site="left", catch=0`."""

    @abstractmethod
    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Advice:
        """Take the rows of a file or DataFrame. The arguments are those of `read_records`."""
