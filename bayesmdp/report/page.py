"""The report: one HTML page that needs nothing else, for people who will never run Python."""

import dataclasses
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

import bayesmdp
from bayesmdp.core.display import counted, show
from bayesmdp.report import pictures, rows

if TYPE_CHECKING:
    import pandas as pd

    from bayesmdp.evaluation.comparison import Comparison
    from bayesmdp.modelling.decision import Decision
    from bayesmdp.modelling.fit import Fit

_LIBRARIES = ("pymc", "nutpie", "numba", "numpy")


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """What the page shows. The fields are those of `Analysis`."""

    fit: Fit
    decision: Decision
    comparison: Comparison
    recommended: str
    in_words: Mapping[str, str]
    conclusion: Sequence[str]
    notes: Sequence[str]
    warnings: Sequence[str]
    further: Mapping[str, pd.DataFrame]
    seed: int
    command: str | None = None
    truth: Mapping[str, float] = field(default_factory=dict)

    def html(self) -> str:
        fit, family = self.fit, self.fit.family
        # Readers need the file's name, and not the folders of whoever made the report.
        records = dataclasses.replace(fit.records, source=Path(fit.records.source).name)
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("bayesmdp.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        pages.filters |= {"show": show, "counted": counted}
        return pages.get_template("report.html").render(
            **vars(self),
            source=records.source,
            unit=self.decision.return_unit,
            advice=next((text for text in self.conclusion if f'"{self.recommended}"' in text), None),
            policies=rows.policy_rows(self.comparison),
            estimates=rows.estimate_rows(fit, self.truth),
            n_estimates=len(fit.scalars()),
            figures={caption: pictures.svg_address(plot, fit) for caption, plot in family.figures.items()},
            reading=records._blocks(),
            settings=self._settings(),
            versions={"bayesmdp": bayesmdp.__version__, "Python": platform.python_version()}
            | {name: version(name) for name in _LIBRARIES},
            most_rows=rows.MOST_ROWS,
        )

    def _settings(self) -> dict[str, object]:
        """The seeds, and the options that were set. What a family keeps for itself in a mapping is left out."""
        seeds = {"seed": self.seed} | (
            {"seed of the fit": self.fit.seed} if self.fit.seed != self.seed else {}
        )
        options = {k: v for k, v in self.fit.family.options().items() if not isinstance(v, Mapping)}
        settings = seeds | dataclasses.asdict(self.decision) | options
        texts = {
            name: ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
            for name, value in settings.items()
        }
        return {name: text for name, text in texts.items() if text not in (None, "", {})}

    def summary_png(self) -> bytes:
        """The posterior and the policies' returns in one picture."""
        return pictures.summary_png(
            self.fit, self.comparison, self.recommended, self.decision.return_unit, self.truth
        )
