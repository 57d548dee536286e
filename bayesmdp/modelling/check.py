"""The outcome of one check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bayesmdp.core.display import Block, Displayed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Check(Displayed):
    """One question about a fit, and its answer.

    Attributes:
        name: What was checked, in a word or two.
        passed: Whether all is well.
        verdict: What was found, in plain words; for a failure, also what to do.
        table: The figures behind the verdict.
    """

    name: str
    passed: bool
    verdict: str
    table: pd.DataFrame | None = None

    def _blocks(self) -> Sequence[Block]:
        heading = f"{self.name} ({'passed' if self.passed else 'failed'}): {self.verdict}"
        return [heading] if self.table is None else [heading, self.table]
