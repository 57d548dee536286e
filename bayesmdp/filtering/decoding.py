"""Whole paths of the hidden state: the likeliest one, and draws from the posterior."""

import math

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.filtering.chain import HiddenChain
from bayesmdp.filtering.chances import condition, to_logs
from bayesmdp.native.kernels import bare_kernel, kernel

MOST_SAMPLED_STATES = 200_000_000


def likeliest(chain: HiddenChain) -> Ints:
    """`[draw, t]`, by Viterbi's algorithm. The state before a trip's first move is summed out."""
    chain.require_possible()
    starts, columns, entries = chain.arrivals
    first = to_logs(np.ascontiguousarray(chain.forward[0][:, chain.new_trip]))
    paths = np.empty((len(first), len(chain.move)), np.int64)
    for path, *logs in zip(paths, first, to_logs(entries), to_logs(chain.emission), strict=True):
        _viterbi(*logs, starts, columns, chain.new_trip, chain.move, chain.index, path)
    return paths


def sampled(chain: HiddenChain, paths: int, seed: Seed) -> Ints:
    """`[draw, path, t]`, drawn from each trip's end backwards."""
    shape = (len(chain.initial), whole_number("paths", paths), len(chain.move))
    if math.prod(shape) > MOST_SAMPLED_STATES:
        raise InputError(f"That is more than {MOST_SAMPLED_STATES:,} sampled states. Ask for fewer paths.")
    chain.require_possible()
    states, rng = np.empty(shape, np.int64), generator(seed)
    starts, columns, entries = chain.arrivals
    for out, filtered, moves in zip(states, chain.forward[1], entries, strict=True):
        uniform, scratch = rng.random(shape[1:]), np.empty((3, filtered.shape[1]))
        _sample_back(filtered, moves, starts, columns, chain.new_trip, chain.move, uniform, out, scratch)
    return states


@kernel
def _viterbi(
    log_first: Floats,
    log_entries: Floats,
    log_emission: Floats,
    starts: Ints,
    columns: Ints,
    new_trip: Bools,
    move: Ints,
    index: Ints,
    path: Ints,
) -> None:
    steps, n = len(move), log_emission.shape[1]
    earlier, score = np.empty((steps, n), np.int32), np.zeros((2, n))
    trip, leader = -1, 0
    for step in range(steps):
        now, before = step & 1, 1 - (step & 1)
        trip += new_trip[step]
        # The leader's score is taken off, so that a long trip loses no precision.
        last_leader, lead, leader = leader, score[before, leader], 0
        for state in range(n):
            best, source = score[before, state], state
            if new_trip[step]:
                best, source = log_first[trip, state] + lead, last_leader
            elif move[step] >= 0:
                best, row = -math.inf, move[step] * n + state
                for at in range(starts[row], starts[row + 1]):
                    if score[before, columns[at]] + log_entries[at] > best:
                        best, source = score[before, columns[at]] + log_entries[at], columns[at]
            score[now, state], earlier[step, state] = best - lead + log_emission[index[step], state], source
            if score[now, state] > score[now, leader]:
                leader = state
    for step in range(steps - 1, -1, -1):
        path[step], leader = leader, earlier[step, leader]


@bare_kernel
def _sample_back(
    filtered: Floats,
    entries: Floats,
    starts: Ints,
    columns: Ints,
    new_trip: Bools,
    move: Ints,
    uniform: Floats,
    paths: Ints,
    scratch: Floats,
) -> None:
    steps, n = filtered.shape
    belief, leads_on, weights = scratch[0], scratch[1], scratch[2]
    for path in range(len(paths)):
        state = 0
        for step in range(steps - 1, -1, -1):
            last = step == steps - 1 or new_trip[step + 1]
            if last or move[step + 1] >= 0:
                row = 0 if last else move[step + 1] * n + state
                start, count = starts[row], n if last else starts[row + 1] - starts[row]
                for at in range(count):
                    belief[at] = filtered[step, at if last else columns[start + at]]
                    leads_on[at] = 1.0 if last else entries[start + at]
                condition(belief, leads_on, weights[:count])
                left = uniform[path, step]
                for at in range(count):
                    if weights[at] > 0 and left >= 0:
                        state, left = at if last else columns[start + at], left - weights[at]
            paths[path, step] = state
