"""A fitted rule as a policy in a lake."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted, in_words
from bayesmdp.core.errors import InputError
from bayesmdp.families.choices.memory import Memory
from bayesmdp.families.choices.rules import FIRST_BIAS
from bayesmdp.families.lake.rules import Stay
from bayesmdp.policies.actor import Actor, Moment, Start, drawn
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Problem

_FEW_LAKES = 30


@dataclass(frozen=True, eq=False, repr=False)
class Behaviour(Policy):
    """What `fit.policy()` returns: choices by chance, as a fitted rule makes them. Each trip follows one draw.

    Attributes:
        mechanisms: `[draw, number]`, the rule's settings.
        sites: The names of the sites, in the order of those settings.
        description: Whose behaviour it is.
        start: The first site. The rules say nothing of a trip's first choice, so it is where the lake begins.
    """

    mechanisms: Floats
    sites: tuple[str, ...]
    description: str
    start: int = 0

    def bind(self, problem: Problem) -> Policy:
        if problem.n_actions != len(self.sites) or len(problem.observations or ()) != 2:
            raise InputError(
                f"This behaviour needs a caught-or-not lake of {len(self.sites)} sites, like {in_words(self.sites)}."
            )
        staying = Stay().bind(problem).controller(None)
        assert staying is not None
        # A bias belongs to a site's name, where the lake has the same names.
        sites = tuple(problem.actions) if set(problem.actions) == set(self.sites) else self.sites
        columns = [*range(FIRST_BIAS), *(FIRST_BIAS + self.sites.index(site) for site in sites)]
        return replace(
            self,
            mechanisms=self.mechanisms[:, columns],
            sites=tuple(map(str, sites)),
            start=int(staying.action[0]),
        )

    def actor(self, start: Start) -> Actor:
        # In an ensemble each lake keeps one draw, so that intervals hold the doubt about the behaviour too. One
        # lake, or a few, would then show only the first draws.
        count = len(self.mechanisms)
        draws = start.draws if start.draws.max() >= _FEW_LAKES else (start.luck * count).astype(int)
        mechanisms = self.mechanisms[draws % count]
        return _Subjects(Memory(mechanisms), np.full(len(mechanisms), self.start))

    def _blocks(self) -> Sequence[Block]:
        return [f"{self.description}, in {counted(len(self.mechanisms), 'draw')}."]


@dataclass
class _Subjects(Actor):
    memory: Memory
    start: Ints

    def act(self, now: Moment) -> Ints:
        return np.where(self.memory.last < 0, self.start, drawn(self.memory.chances(), now.luck))

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        self.memory.update(np.where(observation < 0, -1, action), observation)
