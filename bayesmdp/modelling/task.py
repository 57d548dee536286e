"""The part of a family that turns draws and costs into problems."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayesmdp.core.errors import InputError
from bayesmdp.modelling.advisor import Advisor
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.part import Part
from bayesmdp.modelling.recommendation import Recommendation
from bayesmdp.modelling.replay import Replay
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble
from bayesmdp.records.records import Records


class Task[D: Decision](Part):
    """How draws and costs become an ensemble, and which simple rules are usual. Only `problems` has no default."""

    decision_type: type[Decision] = Decision
    # How many draws an ensemble holds by default.
    ensemble_draws: int = 1000
    # How many of them `analyze` solves one by one, for the value of perfect information.
    information_draws: int = 256

    def check_plannable(self, records: Records) -> None:
        """Refuse, before the wait for a fit, records whose problems would be too large."""

    def settled_decision(self, decision: D, records: Records) -> D:
        """`decision` with the settings that it left open chosen from the records."""
        return decision

    def decision_for(self, fit: Fit, decision: D) -> D:
        """`settled_decision`. Override it where the posterior, too, has a say."""
        return self.settled_decision(decision, fit.records)

    def draws_for(self, fit: Fit, decision: D) -> int:
        """`ensemble_draws`. Override it where the decision sets the problems' size."""
        return self.ensemble_draws

    def problems(self, parameters: Parameters, records: Records, decision: D) -> Ensemble:
        """A problem for each draw."""
        raise InputError(
            f"The {self.family.name} model does not say how a draw becomes a problem. "
            "Give problem=, a function from one draw to its MDP or POMDP."
        )

    def ensemble(self, fit: Fit, parameters: Parameters, decision: D) -> Ensemble:
        """`problems` for some of a fit's draws. Override it where the whole fit must shape them, as with a grid."""
        return self.problems(parameters, fit.records, decision)

    def rules(self, fit: Fit, ensemble: Ensemble, decision: D) -> dict[str, Policy]:
        """The usual policies by name, tuned on `ensemble` alone, from the simplest. The first is the baseline."""
        return {}

    def baseline(self, fit: Fit, ensemble: Ensemble, decision: D) -> Policy:
        """The first of `rules`. Override it if the others are slow to tune."""
        return next(iter(self.rules(fit, ensemble, decision).values()))

    def rule(self, text: str, fit: Fit, decision: D) -> Policy:
        """The policy that a study file or the command line names, such as `"Threshold(0.3)"`."""
        raise InputError(f"The {self.family.name} model has no rule {text!r}.")

    def recommendation(
        self, fit: Fit, decision: D, policies: Mapping[str, Policy], seed: int
    ) -> Recommendation | None:
        """A choice by the field's own standards, with the user's `policies` compared. None leaves it to the return."""
        return None

    def in_words(self, policy: Policy, fit: Fit, decision: D) -> str | None:
        """What a policy does, as an instruction in lower case with no full stop, if that is short."""
        return None

    def crib(self, policy: Policy, fit: Fit, decision: D) -> dict[str, pd.DataFrame]:
        """For a policy that takes more than a sentence: a small table of what it does, under its title."""
        return {}

    def cautions(self, records: Records, decision: D) -> list[str]:
        """Sentences on where the plan goes beyond the records."""
        return []

    def why_not_replayed(self, records: Records, decision: D) -> str | None:
        """Why the records cannot show what another policy would have earned. None if they can."""
        return f"The {self.family.name} model has no way to replay its records."

    def replay(self, fit: Fit, trip: Records, settings: Mapping[str, Any]) -> Replay:
        """One later trip, as a world in which to follow policies."""
        raise NotImplementedError

    def recorded_reward(self, records: Records, decision: D) -> float | None:
        """What the recorded behaviour earned in a step, in the problem's own terms and costs."""
        return None

    def behaviour(self, fit: Fit, subject: str | None = None, condition: str | None = None) -> Policy:
        """What the recorded subjects do, for a model of their choices."""
        raise InputError(
            f"The {self.family.name} model does not describe choices. Fit bm.Choices() for that."
        )

    def advisor(self, fit: Fit, policy: Policy, decision: D) -> Advisor:
        """What follows new records one by one, and says what `policy` does next."""
        raise InputError(f"The {self.family.name} model gives no advice from new records.")
