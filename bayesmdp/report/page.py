"""Reports: single HTML pages that need nothing else, for people who will never run Python."""

import dataclasses
import platform
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import jinja2

import bayesmdp
from bayesmdp.advice.findings import Findings
from bayesmdp.core.display import Block, counted, show
from bayesmdp.report import pictures, plots, rows

_LIBRARIES = ("pymc", "nutpie", "numba", "numpy")

# Blocks, and figures by caption, each of which is called as `plot(ax=ax)`.
type Section = tuple[Sequence[Block], Mapping[str, Callable[..., Any]]]


def report_html(found: Findings) -> str:
    """The report of an analysis."""
    fit, narrator, sentences = found.fit, found.fit.family.narrator, found.sentences
    figures = (
        {} if fit.own_task else narrator.advice_figures(fit, found.decision, found.guidance.recommendation)
    )
    for caption, plot in narrator.figures.items():
        figures[caption] = partial(getattr(plots, plot) if isinstance(plot, str) else plot, fit)
    replayed = found.backtest and pictures.svg_address(partial(plots.plot_backtest, found.backtest))
    return _rendered(
        "report.html",
        found=found,
        fit=fit,
        source=fit.records.source,
        unit=found.decision.return_unit,
        sentences=sentences,
        policies=rows.policy_rows(found.comparison),
        estimates=rows.estimate_rows(fit, found.truth),
        n_estimates=len(fit.scalars()),
        figures={caption: pictures.svg_address(plot) for caption, plot in figures.items()},
        replayed=replayed,
        reading=fit.records._blocks(),
        settings=_settings(found),
    )


def sections_html(title: str, source: str, lead: Sequence[str], sections: Mapping[str, Section]) -> str:
    """Any other report. `lead` has the paragraphs of its conclusion, and the first stands out."""
    drawn = {
        heading: (blocks, {caption: pictures.svg_address(plot) for caption, plot in figures.items()})
        for heading, (blocks, figures) in sections.items()
    }
    return _rendered("sections.html", title=title, source=source, lead=lead, sections=drawn)


def summary_png(found: Findings) -> bytes:
    """The posterior and the policies' returns in one picture."""
    unit = found.decision.return_unit
    return pictures.summary_png(found.fit, found.comparison, found.recommended, unit, found.truth)


def _rendered(template: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesmdp.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"show": show, "counted": counted}
    pages.globals["most_rows"] = rows.MOST_ROWS
    versions = {"bayesmdp": bayesmdp.__version__, "Python": platform.python_version()}
    return pages.get_template(template).render(
        values, versions=versions | {n: version(n) for n in _LIBRARIES}
    )


def _settings(found: Findings) -> dict[str, object]:
    """The seeds, and the options that were set. What a family keeps for itself in a mapping is left out."""
    fit = found.fit
    seeds = {"seed": found.seed} | ({"seed of the fit": fit.seed} if fit.seed != found.seed else {})
    options = {k: v for k, v in fit.family.options().items() if not isinstance(v, Mapping)}
    texts = {
        name: ", ".join(map(show, value)) if isinstance(value, list | tuple) else value
        for name, value in (seeds | dataclasses.asdict(found.decision) | options).items()
    }
    return {name: text for name, text in texts.items() if text not in (None, "", {})}
