"""The outcome of one check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesmdp.core.display import Block, Displayed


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

    def to_json(self) -> dict[str, Any]:
        table = None if self.table is None else self.table.to_dict(orient="tight")
        return {"name": self.name, "passed": bool(self.passed), "verdict": self.verdict, "table": table}

    @classmethod
    def from_json(cls, name: str, passed: bool, verdict: str, table: dict[str, Any] | None) -> Check:
        return cls(name, passed, verdict, table and pd.DataFrame.from_dict(table, orient="tight"))

    def _blocks(self) -> Sequence[Block]:
        heading = f"{self.name} ({'passed' if self.passed else 'failed'}): {self.verdict}"
        return [heading] if self.table is None else [heading, self.table]
