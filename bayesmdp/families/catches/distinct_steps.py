"""Rows of catches, boiled down to what the likelihood must visit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.families.catches.batches import CAUGHT_OR_NOT, NEGATIVE_BINOMIAL, NODE_COUNTS


class DistinctSteps(NamedTuple):
    """The distinct steps. A case is a site with its covariates; a batch, a step's rows of one case and effort.

    Attributes:
        steps: `[k + 1, 2]`: where each step starts among the batches, and the number of nodes for its day effect.
        constant: `[k]`, the part of its log-probability that no parameter touches.
        step_of: `[batch]`.
        case: `[batch]`.
        batches: `[3, batch]`: the exposure of one row, the number of rows, and their total catch.
        counts: The distinct catches above zero, for the negative binomial.
        count_of: `[such catch, 2]`: its step, and its place in `counts`.
    """

    steps: Ints
    constant: Floats
    step_of: Ints
    case: Ints
    batches: Floats
    counts: Floats
    count_of: Ints


def distinct(*columns: np.ndarray) -> tuple[Ints, Ints]:
    """The first row with each combination of values, in sorted order, and each row's combination."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own, values = pd.factorize(column, sort=True)
        codes = pd.factorize(codes * len(values) + own, sort=True)[0]
    first = np.empty(codes.max(initial=-1) + 1, np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first, codes


def distinct_steps(
    step: Ints, case: Ints, exposure: Floats, catch: Floats, kind: int, days: bool
) -> tuple[DistinctSteps, Ints]:
    """The distinct steps of rows whose `step` counts up from 0, and the place of each step among them."""
    row_marks = pd.util.hash_array(distinct(case, exposure, catch)[1] + 1)
    chosen, index = distinct(np.add.reduceat(row_marks, np.flatnonzero(np.diff(step, prepend=-1))))
    kept = np.flatnonzero(chosen[index[step]] == step)
    kept = kept[np.argsort(index[step[kept]], kind="stable")]
    step, case, exposure, catch = index[step[kept]], case[kept], exposure[kept], catch[kept]

    first, batch = distinct(step, case, exposure)
    counted = (catch > 0) & (kind == NEGATIVE_BINOMIAL)
    counts, count_of = np.unique(catch[counted], return_inverse=True)
    # The more rows caught something, the nearer to normal the day effect is, and the fewer nodes it needs.
    catching = np.bincount(step, catch > 0)
    nodes = np.select([catching >= 40, catching >= 8], NODE_COUNTS[:2], NODE_COUNTS[2]) * days
    steps = [np.searchsorted(step[first], np.arange(len(chosen) + 1)), np.append(nodes, 0)]
    found = DistinctSteps(
        steps=np.column_stack(steps).astype(np.int32),
        constant=np.bincount(step, catch * np.log(exposure) - gammaln(catch + 1)) * (kind != CAUGHT_OR_NOT),
        step_of=step[first].astype(np.int32),
        case=case[first].astype(np.int32),
        batches=np.stack([exposure[first], np.bincount(batch), np.bincount(batch, catch)]),
        counts=counts,
        count_of=np.column_stack([step[counted], count_of]).astype(np.int32),
    )
    return found, index
