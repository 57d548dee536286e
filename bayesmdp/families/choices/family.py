"""A subject's choices of site, given the catches so far."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.choices import links, priors, simulation
from bayesmdp.families.choices.casts import Casts, casts_of
from bayesmdp.families.choices.estimates import reported
from bayesmdp.families.choices.forecaster import ChoiceForecaster
from bayesmdp.families.choices.lakes import fitted_lake, lake_medians, stated_chances
from bayesmdp.families.choices.narrator import ChoiceNarrator
from bayesmdp.families.choices.pooling import Levels
from bayesmdp.families.choices.rules import PARAMETERS, RULES, bias_names
from bayesmdp.families.choices.settled_rule import SettledRule
from bayesmdp.families.choices.task import ChoiceTask
from bayesmdp.inference.posterior import Posterior
from bayesmdp.modelling.family import Family, Parameters
from bayesmdp.modelling.predictive import prior_draws
from bayesmdp.modelling.priors import Prior
from bayesmdp.native.recipe import Recipe, build_model
from bayesmdp.records.records import Records


@dataclass(frozen=True, kw_only=True, repr=False)
class Choices(Family):
    """A model of where subjects chose to fish, given what they had caught so far.

    Subjects are partly pooled, and conditions get contrasts. Parameters under their plain names are those of the
    typical subject, averaged over the conditions.

    Args:
        rule: "belief" (the default), "delta", "trace" or "win-stay". Or a function of your own, which takes a
            `History`, makes PyMC variables, and returns log odds `[choice, site]`.
        lapse: Fit `lapse`, the share of choices that are made at random. Off by default.
        bias: Fit `bias`, a lasting preference for the second site in log odds. With more sites they are `bias_2`,
            `bias_3` and so on, each against the first. Off by default.
        pooled: False to ignore the subjects, and fit them as one.
        p_high: For "belief": the chance of a catch at the school that subjects filter with. A number, one for
            each condition by name, or "free" to fit it. By default it comes from the lake's fit to each condition.
        p_low: The same, away from the school.
        learnt: What a fit took from its records: the names of the sites, subjects and conditions. Leave it out.
        priors: Replacements for default priors, by parameter name.

    Examples:
        >>> records = bm.Choices(rule="trace").simulate(weight=2, decay=0.6, seed=1)
        >>> list(bm.Choices(rule="trace").fit(records, seed=1).summary().index)
        ['weight', 'stickiness', 'decay']
    """

    name = "choices"
    task_type, narrator_type, forecaster_type = ChoiceTask, ChoiceNarrator, ChoiceForecaster

    rule: str | Callable[..., Any] = "belief"
    lapse: bool = False
    bias: bool = False
    pooled: bool = True
    p_high: Any = None
    p_low: Any = None
    learnt: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (
            callable(self.rule) or (isinstance(self.rule, str) and (self.rule in PARAMETERS or self.learnt))
        ):
            raise InputError(
                f"rule must be one of {', '.join(map(repr, RULES))} or a function, not {self.rule!r}."
            )
        for name in "lapse", "bias", "pooled":
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        if self.rule != "belief" and (self.p_high, self.p_low) != (None, None):
            raise InputError("Only the belief rule filters with p_high and p_low.")
        if self.is_own and (self.lapse or self.bias):
            raise InputError("A rule of your own writes its lapse or bias itself.")

    @property
    def is_own(self) -> bool:
        """Whether the rule is a user's function, or its name in a loaded fit."""
        return callable(self.rule) or self.rule not in PARAMETERS

    @property
    def title(self) -> str:
        return f"the {self.options()['rule']} rule"

    @property
    def latent(self) -> tuple[str, ...]:  # type: ignore[override]
        by_subject = [f"{name}_by_subject" for name in (*self.priors, "threshold")]
        return "condition_effect", "subject_offset", "response_offset", *by_subject

    def options(self) -> dict[str, Any]:
        rule = f"{getattr(self.rule, '__name__', 'function')}()" if callable(self.rule) else self.rule
        return super().options() | {"rule": rule}

    def casts(self, records: Records) -> Casts:
        """The casts of `records`, at this settled family's sites."""
        return casts_of(records, (self.learnt or {})["sites"], by_subject=self.pooled)

    @property
    def settled_rule(self) -> SettledRule:
        if self.is_own or self.learnt is None:
            raise InputError(f"That takes a fit of a built-in rule: {in_words(list(RULES))}.")
        chances = {"p_high": self.p_high, "p_low": self.p_low}
        fixed = {name: stated for name, stated in chances.items() if isinstance(stated, Mapping)}
        own = {name: prior for name, prior in self.priors.items() if name not in priors.POOLING}
        return SettledRule(
            str(self.rule), own, fixed, *(self.learnt[name] for name in ("sites", "conditions", "cells"))
        )

    def choose_options(self, records: Records) -> Self:
        casts = casts_of(records, by_subject=self.pooled)
        learnt = {"sites": casts.sites, "conditions": casts.conditions, "cells": casts.cell_names}
        if self.rule != "belief":
            return replace(self, learnt=learnt)
        if None in (self.p_high, self.p_low):
            draws = (fitted_lake(records, one).parameters()["p_stay"] for one in casts.conditions)
            learnt["restless"] = any(np.mean(p_stay < 1 / len(casts.sites)) > 0.95 for p_stay in draws)
        elif self.learnt:
            learnt["restless"] = self.learnt.get("restless", False)
        return replace(
            self, learnt=learnt, **stated_chances(self.p_high, self.p_low, records, casts.conditions)
        )

    def default_priors(self, records: Records) -> dict[str, Prior]:
        if self.is_own:
            return {}
        casts, free = (
            self.casts(records),
            [name for name in ("p_high", "p_low") if getattr(self, name) == "free"],
        )
        names = [
            *PARAMETERS[str(self.rule)],
            *free,
            *["lapse"] * self.lapse,
            *bias_names(len(casts.sites)) * self.bias,
        ]
        return priors.default_priors(names, casts, self.options())

    def support(self, parameter: str) -> tuple[float, float]:
        return links.support(parameter)

    def model_data(self, records: Records) -> tuple[dict[str, np.ndarray], dict[str, Sequence[Any]]]:
        return self.settled_rule.model_data(self.casts(records), None)

    def build(self, data: Mapping[str, Any]) -> None:
        from bayesmdp.families.choices.model import build

        build(list(self.settled_rule.priors), self.prior_variable, data)

    def recipe(self, records: Records) -> Recipe:
        return self.scoring(records, None)

    def scoring(self, records: Records, scored: Bools | None) -> Recipe:
        """What is sampled: the model of the `scored` choices, in a form that all rules share if the priors allow."""
        casts = self.casts(records)
        if self.is_own:
            from bayesmdp.families.choices.own_rule import own_model

            return Recipe(lambda: own_model(self.rule, casts, scored)[0])
        data, coords = self.settled_rule.model_data(casts, scored)
        normal = links.as_normal(self.settled_rule.priors)
        named = [name for name in self.priors if normal is None or name in priors.POOLING]
        data |= {f"{name}_prior": self.priors[name].numbers for name in named}
        # One compile for all four rules saves `explain` over half of its first run.
        data |= {} if normal is None else {"centre_prior": normal}
        key = json.dumps([self.name, [(name, self.priors[name].form) for name in named]])
        return Recipe(partial(build_model, self.build, data, coords), data, coords, key=key)

    def sampler_settings(self, records: Records) -> dict[str, Any]:
        return {"target_accept": 0.9} if Levels.of(self.casts(records)).subjects else {"low_rank": True}

    def sample(self, records: Records, seed: int, executor: Any = None, **sampler: Any) -> Posterior:
        if self.is_own:
            return super().sample(records, seed, **sampler)
        return reported(super().sample(records, seed, **sampler), self.settled_rule, self.latent)

    def model(self, records: Any) -> Any:
        """The plain PyMC model, for any of PyMC's own functions.

        Args:
            records: A file, a DataFrame or `Records`.

        Returns:
            A `pm.Model` with a variable for each prior, and the observed `choice`. Its predictive draws each
            follow the recorded casts before them.
        """
        records = self.read(records)
        return self.settled(records)._named_model(records)

    def _named_model(self, records: Records) -> Any:
        return (self.recipe(records) if self.is_own else super().recipe(records)).build()

    def draw_prior(self, records: Records, draws: int, seed: Seed = None) -> Parameters:
        return prior_draws(self._named_model(records), draws, seed)

    def replicate(self, parameters: Parameters, records: Records, seed: Seed = None) -> Records:
        """New sites and catches, from subjects who follow the first draw in the lakes fitted to `records`."""
        casts, first = self.casts(records), {name: values[:1] for name, values in parameters.items()}
        lakes = [lake_medians(records, condition) for condition in casts.conditions]
        return simulation.followed(
            records, casts, self.settled_rule.mechanisms(first, casts)[0], lakes, generator(seed)
        )

    def statistics(self, records: Records) -> dict[str, float]:
        casts = self.casts(records)
        return {"share of moves": np.mean(casts.column("site") != casts.column("site", 1))}

    def simulate(
        self,
        *,
        seed: Seed = None,
        subjects: int = 1,
        trips: int = 20,
        steps: int = 100,
        lake: Mapping[str, Any] | None = None,
        subject_sd: float = 0.3,
        **parameters: Any,
    ) -> Records:
        """Records of subjects who follow this rule in a lake.

        Args:
            seed: The same seed gives the same records.
            subjects: How many, by default 1. With one, the records have no `subject` column.
            trips: For each subject, by default 20.
            steps: The choices in a trip, by default 100.
            lake: Any of `p_stay` (0.95), `p_high` (0.8), `p_low` (0.2) and the number of `sites` (2).
            subject_sd: How much subjects differ in each parameter, on the fit's scale. By default 0.3.
            parameters: The rule's, `lapse` and `bias`: the typical subject's value, or a list with each subject's.
                By default they are like those of people and mice, and "belief" knows the lake's chances.

        Returns:
            The records, at sites A, B and so on.
        """
        if self.is_own:
            raise InputError("Only a built-in rule can be simulated.")
        size = (
            whole_number("subjects", subjects),
            whole_number("trips", trips),
            whole_number("steps", steps, least=2),
        )
        spread, stated = number("subject_sd", subject_sd, least=0), simulation.stated_lake(lake)
        return simulation.simulated(str(self.rule), parameters, stated, size, spread, generator(seed))
