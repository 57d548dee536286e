"""Solving every MDP of an ensemble for itself."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmdp.core.parallel import run_jobs
from bayesmdp.planning.mdp.attempt import Answer
from bayesmdp.planning.mdp.solution import MDPSolutions
from bayesmdp.planning.mdp.solve import Request
from bayesmdp.problems import Ensemble
from bayesmdp.problems.expansions import Expansion
from bayesmdp.scoring.table.criteria import final_values

_ENTRIES_PER_JOB = 2 * 10**6


def solve_each_mdp(ensemble: Ensemble, *, executor: Executor | None = None, **options: Any) -> MDPSolutions:
    """Each draw's own optimum: in one threaded call, or in parts on `executor`. `Request.of` lists the options."""
    request = Request.of(ensemble, **options)
    if executor is None:
        return MDPSolutions(**request.labelled(request.answer())).folded(request.world)
    ensemble = request.world.problem
    size = 1 + _ENTRIES_PER_JOB * len(ensemble) // len(ensemble.at(0).rows.chances)
    parts = {first: ensemble[first : first + size] for first in range(0, len(ensemble), size)}
    final = final_values(ensemble, request.terminal_value)
    jobs = (
        replace(request, world=Expansion.none(part), problem=part, terminal_value=final[first : first + size])
        for first, part in parts.items()
    )
    answers, iterations = zip(*run_jobs(_solve_part, jobs, executor=executor, label="Solving"), strict=True)
    *arrays, errors = zip(*answers, strict=True)
    request.attempt.iterations = max(iterations)
    value, continuation, actions = (np.concatenate(pieces, axis=None) for pieces in arrays)
    return MDPSolutions(**request.labelled(Answer(value, continuation, actions, max(errors)))).folded(
        request.world
    )


def _solve_part(request: Request) -> tuple[Answer, int]:
    # Another machine's clock counts from another moment.
    request = replace(request, attempt=request.attempt.begun_again())
    return request.answer(), request.attempt.iterations
