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
        """Take one more row.

        Args:
            row: Its cells by role, such as `site="left", catch=0`. A lake's or a run's is the next step at the
                advised site unless it has a `step`, `date` or `site`, and `catch=None` lets a step pass unseen.

        Returns:
            The advice after it.
        """

    @abstractmethod
    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Advice:
        """Take many rows at once: those of the last trip, if there are several.

        Args:
            source: A file or a DataFrame.
            columns: Where a column has another name. By default those of the fitted file.
            reading: The other options of `read_records`.

        Returns:
            The advice after them.
        """
