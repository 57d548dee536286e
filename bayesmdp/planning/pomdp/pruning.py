"""Finding the vectors that are highest at some belief.

How far a vector can rise above others is the value of a matrix game. One player's strategy is the belief where it
does so. The other's is a mixture of the others, which proves the bound however inexact the simplex was.
"""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import kernel
from bayesmdp.planning.pomdp.mixtures import simplex


def pruned(vectors: Floats, margin: float) -> tuple[Ints, Floats, float]:
    """The rows that gain over `margin` somewhere, a belief that each wins, and the most that the others gained."""
    kept, witnesses = np.empty(len(vectors), np.int64), np.empty(vectors.shape)
    count, loss = _prune(np.ascontiguousarray(vectors), margin, kept, witnesses)
    return kept[:count], witnesses[:count], loss


def greatest_gain(vectors: Floats, rivals: Floats) -> float:
    """At least the most by which the highest of `vectors` exceeds the highest of `rivals` at any belief."""
    return max(_gain(vector, rivals, np.empty(len(vector))) for vector in vectors)


@kernel
def _gain(vector: Floats, rivals: Floats, belief: Floats) -> float:
    n_rivals, n_states = rivals.shape
    table, amount, scale = np.empty((n_rivals + 1, n_states + 1)), np.empty(n_rivals), 1e-300
    for rival in range(n_rivals):
        for state in range(n_states):
            scale = max(scale, abs(vector[state] - rivals[rival, state]))
    for rival in range(n_rivals):
        for state in range(n_states):
            table[rival, state] = 2 + (vector[state] - rivals[rival, state]) / scale
        table[rival, n_states] = 1
    simplex(table, n_states, n_rivals, amount, belief)
    gain, total, price = -np.inf, 0.0, 0.0
    for rival in range(n_rivals):
        total += amount[rival]
    for state in range(n_states):
        price += belief[state]
    for state in range(n_states):
        lead = 0.0
        for rival in range(n_rivals):
            lead += amount[rival] * (vector[state] - rivals[rival, state])
        gain, belief[state] = max(gain, lead / total), belief[state] / price
    return gain


@kernel
def _prune(vectors: Floats, margin: float, kept: Ints, witnesses: Floats) -> tuple[int, float]:
    """Lark's filter: wherever a candidate beats those kept so far, keep the best candidate there."""
    n_states, count, loss = vectors.shape[1], 0, 0.0
    rivals, waiting = np.empty(vectors.shape), np.ones(len(vectors), np.bool_)
    for candidate in range(len(vectors)):
        while waiting[candidate]:
            belief = witnesses[count]
            belief.fill(1 / n_states)
            gain = _gain(vectors[candidate], rivals[:count], belief) if count else np.inf
            if gain <= margin:
                waiting[candidate], loss = False, max(loss, gain)
                break
            best, highest = candidate, -np.inf
            for other in range(candidate, len(vectors)):
                value = 0.0
                for state in range(n_states):
                    # A belief on an edge leaves ties, which a trace of every state breaks.
                    value += (belief[state] + 1e-10) * vectors[other, state]
                if waiting[other] and value > highest:
                    best, highest = other, value
            for state in range(n_states):
                rivals[count, state] = vectors[best, state]
            waiting[best], kept[count], count = False, best, count + 1
    return count, loss
