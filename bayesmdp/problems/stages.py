"""Problems that change with the step."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bayesmdp.core.display import Block
from bayesmdp.core.errors import InputError
from bayesmdp.problems.tables import Tables, check_alike


class Stages(Tables):
    """A problem whose tables change with the step, such as with the season. Step t is in the t-th problem.

    Trips start from the first problem's `initial`. With a `duration`, a stage lasts one unit of time, and an
    action follows the stage that it starts in.

    Args:
        stages: MDPs or POMDPs with the same states, actions, observations and discount. `replace` makes them
            cheaply, since it shares the tables that stay the same. Ensembles give an `Ensemble` of `Stages`.
        repeat: Whether the first stage follows the last, without end. By default their number is the horizon.

    Examples:
        >>> import bayesmdp as bm
        >>> summer = bm.MDP([[[1.0], [1.0]]], [[0, 5]], actions=["rest", "fish"])
        >>> year = bm.Stages([summer, summer.replace(reward=[[0, -2]])])
        >>> bm.solve(year).policy.tolist()
        [[1], [0]]
    """

    def __new__(cls, stages: Iterable[Tables], repeat: bool = False) -> Any:
        listed = tuple(stages) if isinstance(stages, Iterable) and not isinstance(stages, Tables) else ()
        if not listed:
            raise InputError("Stages needs a list of at least one MDP or POMDP, or of ensembles of them.")
        for position, stage in enumerate(listed):
            _check_stage(stage, position, listed[0])
        return listed[0]._in_stages(listed, bool(repeat), cls)._check_known()

    def __len__(self) -> int:
        return len(self.stages)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.stages)

    def __getitem__(self, stage: int) -> Any:
        return self.stages[stage]

    def _blocks(self) -> Sequence[Block]:
        return [f"{'An MDP' if self.observations is None else 'A POMDP'} with {self._size_in_words()}."]


def _check_stage(stage: Tables, position: int, first: Tables) -> None:
    if not isinstance(stage, Tables) or stage.has_stages or type(stage) is not type(first):
        raise InputError(
            f"Stages holds all MDPs, all POMDPs or all ensembles, but item {position} is {stage!r}"
        )
    check_alike(stage, first, f"Stage {position}", "stage 0")
    if not np.array_equal(stage.weights, first.weights):
        raise InputError(f"Stages 0 and {position} differ in their number of draws, or in their weights.")
    kinds, wanted = ({name: m.kind for name, m in each.measures.items()} for each in (stage, first))
    if kinds != wanted:
        raise InputError(f"Stage {position} has the measures {kinds}, but stage 0 has {wanted}.")
    for name, measure in stage.measures.items():
        if measure.kind in ("ever", "change") and not np.array_equal(
            measure.values, first.measures[name].values
        ):
            raise InputError(
                f"The measure {name!r} is of kind {measure.kind!r}, so all stages must share its values."
            )
    if stage.duration is not None:
        stage.check_whole_durations("Stages")
