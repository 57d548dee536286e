"""A built-in rule as one fit uses it: from its draws to what each subject does, and to its model's data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.families.choices.batches import Batches
from bayesmdp.families.choices.casts import Casts
from bayesmdp.families.choices.links import Links
from bayesmdp.families.choices.pooling import Levels, own_evidence, zero_sum_basis
from bayesmdp.families.choices.rules import mechanism
from bayesmdp.modelling.fit import Parameters
from bayesmdp.modelling.priors import Prior


@dataclass(frozen=True)
class SettledRule:
    """A rule with nothing left open.

    Attributes:
        name: Which rule.
        priors: For each parameter that is fitted.
        fixed: For each that is not, its value by condition.
        sites: The names in the fitted records.
        conditions: The same, or `["all"]`.
        cells: Each subject and condition that were recorded together.
    """

    name: str
    priors: Mapping[str, Prior]
    fixed: Mapping[str, Mapping[str, float]]
    sites: Sequence[str]
    conditions: Sequence[str]
    cells: Sequence[Sequence[str]]

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(subject for subject, _ in self.cells))

    def values(
        self, draws: Parameters, subject: str | None = None, condition: str | None = None
    ) -> dict[str, Any]:
        """`[draw]` for each parameter. With no subject it is the group's, and with no condition the average."""
        for role, label, known in (
            ("subject", subject, self.subjects),
            ("condition", condition, self.conditions),
        ):
            if label is not None and label not in known:
                others = "The records name none" if known == ["all"] else f"They are {in_words(known)}"
                raise InputError(f"The fit has no {role} {label!r}. {others}.")
        cells = [
            at
            for at, (who, when) in enumerate(self.cells)
            if subject in (None, who) and condition in (None, when)
        ]
        if not cells:
            raise InputError(f"The subject {subject!r} was not recorded in the condition {condition!r}.")
        met = list(dict.fromkeys(self.cells[at][1] for at in cells))
        values: dict[str, Any] = {name: np.mean([by[one] for one in met]) for name, by in self.fixed.items()}
        for name in self.priors:
            if subject is not None and f"{name}_by_subject" in draws:
                values[name] = draws[f"{name}_by_subject"][:, cells].mean(axis=1)
            elif condition is not None and f"{name}_by_condition" in draws:
                values[name] = draws[f"{name}_by_condition"][:, self.conditions.index(condition)]
            else:
                values[name] = draws[name]
        return values

    def mechanisms(self, draws: Parameters, casts: Casts) -> Floats:
        """`[draw, cell, number]` for the cells of `casts`. One that the fit has not met acts as the group does."""
        known = {tuple(cell) for cell in self.cells}

        def of_cell(subject: str, condition: str) -> Floats:
            who = subject if (subject, condition) in known else None
            when = condition if len(self.conditions) > 1 and condition != "all" else None
            return mechanism(self.name, self.values(draws, who, when), len(self.sites))

        return np.stack([of_cell(*cell) for cell in casts.cell_names], axis=1)

    def model_data(
        self, casts: Casts, scored: Bools | None
    ) -> tuple[dict[str, Any], dict[str, Sequence[Any]]]:
        """The data and coordinates of a model of the `scored` choices."""
        batches, links, levels = Batches.of(casts, scored), Links.of(self.priors), Levels.of(casts)
        base, slopes = self._affine_map(casts)
        data = batches.packed._asdict() | {"links": np.array(links)}
        data |= {"mechanism_base": base, "mechanism_slopes": slopes}
        coords: dict[str, Sequence[Any]] = {"parameter": list(self.priors)}
        subject, condition = casts.cells.T
        if levels.conditions:
            count = len(casts.conditions)
            data |= {"cell_condition": condition, "condition_basis": zero_sum_basis(count)}
            coords |= {"condition": casts.conditions, "condition_freedom": range((count - 1) * len(slopes))}
        if levels.repeated:
            data["cell_subject"], coords["subject"] = subject, casts.subjects

        def gradient(linked: Floats) -> Floats:
            return (batches.gradient(base + links.natural(linked) @ slopes) @ slopes.T) * links.slope(linked)

        if levels.subjects:
            data["information"], data["weighted_estimate"] = own_evidence(gradient, (len(base), len(slopes)))
            coords["cell"] = [", ".join(cell[: 1 + levels.conditions]) for cell in casts.cell_names]
        return data, coords

    def _affine_map(self, casts: Casts) -> tuple[Floats, Floats]:
        """The mechanisms `[cell, number]` at zero, and their slopes `[parameter, number]`."""
        fixed = {
            name: np.array([[by[when]] for _, when in casts.cell_names]) for name, by in self.fixed.items()
        }
        corners = np.eye(len(self.priors), len(self.priors) + 1, 1)[:, None].repeat(len(casts.cells), axis=1)
        numbers = mechanism(self.name, fixed | dict(zip(self.priors, corners, strict=True)), len(self.sites))
        return numbers[:, 0].copy(), numbers[0, 1:] - numbers[0, 0]
