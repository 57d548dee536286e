"""The Markov chain that a table makes of an MDP, and its long run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.problems import checks
from bayesmdp.problems.restating import side_by_side
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.kernels import EPSILON
from bayesmdp.scoring.table.linear import LinearSystem, SingularError, identity_minus

ENDLESS_REMEDY = 'Give a discount below 1, a horizon, or criterion="average".'


class MarkovChain:
    """A sparse transition `[s, s']` and a reward `[s]`. It may have several closed classes, and be periodic."""

    def __init__(self, moves: sp.csr_array, reward: Floats) -> None:
        self.moves, self.reward = moves, reward

    @classmethod
    def under(cls, weights: Floats, problem: Tables) -> MarkovChain:
        """The chain of the policy `weights[s, a]`. An ensemble's draws lie side by side in it."""
        n_draws = problem.initial.size // problem.n_states
        mix = checks.sparse_rows(np.tile(weights, (n_draws, 1)))
        states = np.repeat(np.arange(mix.shape[0], dtype=np.int32), np.diff(mix.indptr))
        mix = sp.csr_array(
            (mix.data, states * problem.n_actions + mix.indices, mix.indptr),
            (mix.shape[0], n_draws * weights.size),
        )
        moves = checks.sparse_rows(mix @ problem.rows.matrix)
        return cls(side_by_side(moves, n_draws), mix @ problem.rows.reward)

    @cached_property
    def _classes(self) -> tuple[Ints, Bools]:
        _, label = csgraph.connected_components(self.moves, connection="strong")
        source = np.repeat(label, np.diff(self.moves.indptr))
        return label, ~np.isin(label, source[source != label[self.moves.indices]])

    @property
    def recurrent(self) -> Bools:
        """`[s]`: whether the state lies in a class that is never left."""
        return self._classes[1]

    @cached_property
    def _passing(self) -> LinearSystem:
        transient = ~self.recurrent
        return LinearSystem(identity_minus(self.moves[transient][:, transient]))

    @cached_property
    def _staying(self) -> tuple[LinearSystem, Ints]:
        """`I - P` on the recurrent states, and for each the first state of its class.

        That state's bias is fixed at zero, so its column is free to stand for the class's gain.
        """
        _, firsts, member = np.unique(
            self._classes[0][self.recurrent], return_index=True, return_inverse=True
        )
        first, states = firsts[member], np.arange(len(member))
        matrix = sp.csr_array(identity_minus(self.moves[self.recurrent][:, self.recurrent]))
        gains = sp.csr_array((np.ones(len(first)), (states, first)), matrix.shape)
        return LinearSystem(sp.csr_array(matrix.multiply(first != states) + gains)), first

    @cached_property
    def doomed(self) -> Bools:
        """`[s]`: whether the state may lead to a closed class in which something is paid for ever."""
        losing = np.flatnonzero(self.recurrent & (self.reward < 0))
        if not len(losing):
            return np.zeros(len(self.reward), bool)
        return np.isfinite(csgraph.dijkstra(self.moves.T, indices=losing, min_only=True, unweighted=True))

    def check_total(self, problem: Tables, dead_ends: bool = False) -> None:
        """Refuse a chain in `problem` whose rewards never stop, other than in `dead_ends` that a trip can avoid."""
        paying = self.recurrent & (self.reward != 0)
        is_avoidable = dead_ends and (self.reward[paying] < 0).all() and can_avoid(self.doomed, problem)
        if paying.any() and not is_avoidable:
            raise InputError(
                f"The total reward has no finite value: this policy returns to "
                f"{state_in_words(problem, int(paying.argmax()))} forever, and gets "
                f"{self.reward[paying][0]:g} each time. {ENDLESS_REMEDY}"
            )

    def until_recurrent(self, reward: Floats) -> Floats:
        """`[s]`: the expected sum of `reward[s]` until a closed class is reached."""
        total = np.zeros(len(reward))
        total[~self.recurrent] = self._passing.solve(reward[~self.recurrent])
        return total

    @cached_property
    def longest_passage(self) -> float:
        """A bound on the expected steps until a closed class is reached, from any state."""
        steps = self.until_recurrent(np.ones(len(self.reward)))
        miss = (
            np.abs(1 + self.moves @ steps - steps)[~self.recurrent].max(initial=0)
            + 4 * EPSILON * np.abs(steps).max()
        )
        if not miss < 0.5:
            raise SingularError
        return max(steps.max() / (1 - miss), 1.0)

    def transient_visits(self, initial: Floats) -> Floats:
        """`[s]`: the expected visits to each state outside the closed classes."""
        visits = np.zeros(len(initial))
        visits[~self.recurrent] = self._passing.solve(initial[~self.recurrent], transposed=True)
        return np.maximum(visits, 0)

    def gain_and_bias(self) -> tuple[Floats, Floats]:
        """`[s]` each: the long-run reward per step, and the total by which a start there is ahead of it."""
        gain, bias = self._within_classes(self.reward)
        # Measured from one class's gain, a gain that all classes share reaches the other states exactly.
        base = gain[self.recurrent.argmax()]
        gain[self.recurrent] -= base
        gain += base + self.until_recurrent(self.moves @ gain)
        bias -= self._within_classes(bias)[0]
        return gain, bias + self.until_recurrent(self.reward - gain + self.moves @ bias)

    def _within_classes(self, reward: Floats) -> tuple[Floats, Floats]:
        """The gain, and relative values that are zero once in each class. Both are zero outside the classes."""
        system, first = self._staying
        solution = system.solve(reward[self.recurrent])
        gain, relative = np.zeros((2, len(reward)))
        gain[self.recurrent] = solution[first]
        relative[self.recurrent] = np.where(first == np.arange(len(first)), 0, solution)
        return gain, relative

    def gain_error(self, gain: Floats, bias: Floats, rounding: float) -> float:
        """A bound on the error of `gain`, given the relative `rounding` of one step."""
        residual = np.abs(self.reward + self.moves @ bias - bias - gain)[self.recurrent]
        error = residual.max() + rounding * (np.abs(bias[self.recurrent]).max() + np.abs(gain).max())
        spread = np.ptp(gain)
        if spread > error:
            drift = np.abs(self.moves @ gain - gain) + rounding * np.abs(gain).max()
            spread = min(spread, 2 * np.abs(self.until_recurrent(drift)).max())
        return float(error + spread)

    def long_run(self, initial: Floats) -> Floats:
        """`[s]`: the long-run share of steps in each state, from `initial`."""
        system, first = self._staying
        arriving = (initial + self.transient_visits(initial) @ self.moves)[self.recurrent]
        shares = np.zeros(len(initial))
        shares[self.recurrent] = system.solve(np.bincount(first, arriving, len(first)), transposed=True)
        return np.maximum(shares, 0)


def can_avoid(doomed: Bools, problem: Tables) -> bool:
    """Whether some trip starts outside the `doomed` states, other than at its end."""
    return not doomed[((problem.initial > 0) & ~problem.terminal).ravel()].all()


def state_in_words(problem: Tables, position: int) -> str:
    """Names a state among draws that lie side by side."""
    draws = [("draw", range(count)) for count in problem.initial.shape[:-1]]
    return checks.place([*draws, ("state", problem.states)], position)


@contextmanager
def within_precision() -> Iterator[None]:
    try:
        yield
    except SingularError as error:
        raise InputError(
            "Some states are left so rarely that double precision cannot tell it from never. "
            "Give a lower discount or a horizon."
        ) from error
