"""The statements that come before the tables: the sizes, the discount and the start."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.problems.checks import ROW_SUM_TOLERANCE, Names
from bayesmdp.problems.file_format.tokens import EVERY, PREAMBLE, RESERVED, STARTS, TABLES, Tokens, is_count

MOST_ITEMS = 5_000_000
MOST_CELLS = 50_000_000

_NAME = re.compile(r"[^\W\d_][\w-]*")


@dataclass(frozen=True)
class Preamble:
    """`observations` is None in an MDP, `initial` where no start is given. `sign` turns costs into rewards."""

    states: Names
    actions: Names
    observations: Names | None
    discount: float
    sign: float
    initial: Floats | None


@dataclass(frozen=True)
class _Statement:
    head: int
    body: Ints


def read_preamble(tokens: Tokens, discount: float | None) -> Preamble:
    """Read the preamble. A `discount` from the caller replaces the file's."""
    supplied = _statements(tokens)
    for keyword, example in [("states", "3"), ("actions", "stay move"), ("values", "reward")]:
        if keyword not in supplied:
            raise InputError(
                f"{tokens.name} has no '{keyword}:' line. Add one, such as '{keyword}: {example}'."
            )
    states, actions = _names(tokens, supplied["states"]), _names(tokens, supplied["actions"])
    observations = _names(tokens, supplied["observations"]) if "observations" in supplied else None
    sizes = {
        kind: names
        for kind, names in zip(PREAMBLE[2:], [states, actions, observations], strict=True)
        if names
    }
    if len(states) * len(actions) * len(observations or [0]) > MOST_CELLS:
        product = " x ".join(f"{len(names):,} {kind}" for kind, names in sizes.items())
        raise tokens.error(supplied["states"].head, f"{product} is past the limit of {MOST_CELLS:,}.")

    if "discount" in supplied:
        stated = tokens.numbers(_one_word(tokens, supplied["discount"]), "the discount", probability=True)
        discount = float(stated[0]) if discount is None else discount
    if discount is None:
        raise InputError(
            f"{tokens.name} has no 'discount:' line. Add one, or give the discount: "
            "discount=0.95 in Python, --discount 0.95 on the command line."
        )
    values = _one_word(tokens, supplied["values"])[0]
    if tokens[values] not in ("reward", "rewards", "cost", "costs"):
        raise tokens.error(values, f"values must be 'reward' or 'cost', not {tokens.quoted(values)}.")
    sign = -1.0 if tokens[values].startswith("cost") else 1.0
    initial = _start(tokens, supplied["start"], states, observations is None) if "start" in supplied else None
    return Preamble(states, actions, observations, discount, sign, initial)


def _statements(tokens: Tokens) -> dict[str, _Statement]:
    heads, end = tokens.heads[:-1], tokens.heads[-1]
    if end == 0:
        raise InputError(f"{tokens.name} is empty.")
    strangers = heads[~tokens.is_word(heads, *PREAMBLE, *STARTS, *TABLES)]
    if tokens.heads[0] > 0 or len(strangers):
        at = 0 if tokens.heads[0] > 0 else strangers[0]
        keywords = ", ".join(f"{keyword}:" for keyword in (*PREAMBLE, "start", *TABLES))
        raise tokens.error(at, f"{tokens.quoted(at)} does not open a statement. The format has {keywords}")
    supplied: dict[str, _Statement] = {}
    for index in np.flatnonzero(~tokens.is_word(heads, *TABLES)):
        head, stop = tokens.heads[index : index + 2]
        keyword = "start" if tokens[head] in STARTS else tokens[head]
        if tokens[head] in STARTS[1:] and tokens[head - 1] != "start":
            raise tokens.error(head, f"write 'start {tokens[head]}:'.")
        if keyword in supplied:
            raise tokens.error(head, f"'{keyword}:' is given a second time. Keep one.")
        if index > len(supplied):
            raise tokens.error(head, f"'{keyword}:' must come before the first T:, O: or R: entry.")
        stop -= tokens[stop] in STARTS[1:]
        if stop <= head + 2:
            raise tokens.error(head, f"nothing follows '{keyword}:'.")
        supplied[keyword] = _Statement(head, np.arange(head + 2, stop))
    return supplied


def _one_word(tokens: Tokens, statement: _Statement) -> Ints:
    if len(statement.body) > 1:
        extra = statement.body[1]
        raise tokens.error(
            extra, f"'{tokens[statement.head]}:' takes one value, but {tokens.quoted(extra)} follows."
        )
    return statement.body


def _names(tokens: Tokens, statement: _Statement) -> Names:
    kind, first = tokens[statement.head], tokens[statement.body[0]]
    if len(statement.body) == 1 and first.isdigit():
        if not (is_count(first) and 1 <= int(first) <= MOST_ITEMS):
            raise tokens.error(statement.head, f"the limit is 1 to {MOST_ITEMS:,} {kind}, not {first[:40]}.")
        return range(int(first))
    names = tuple(tokens[at] for at in statement.body)
    times = Counter(names)
    for at, name in zip(statement.body, names, strict=True):
        if name in RESERVED:
            raise tokens.error(at, f"{name!r} is a word of the format, and cannot name one of the {kind}.")
        if not _NAME.fullmatch(name):
            rule = "A name is a letter followed by letters, digits, '_' or '-'."
            raise tokens.error(at, f"'{kind}:' takes one count, or names, not {tokens.quoted(at)}. {rule}")
        if times[name] > 1:
            raise tokens.error(at, f"the name {name!r} is used twice among the {kind}.")
    return names


def _start(tokens: Tokens, statement: _Statement, states: Names, is_mdp: bool) -> Floats | None:
    head, body = statement.head, statement.body
    keyword, first = tokens[head], tokens[body[0]]
    if is_mdp and (keyword != "start" or len(body) > 1 or first == "uniform"):
        raise tokens.error(
            head, "an MDP starts in one state. Name it, or leave the start out for an even one."
        )
    if keyword == "start" and first == "uniform":
        _one_word(tokens, statement)
        return None
    if keyword == "start" and not is_mdp and not _NAME.fullmatch(first):
        initial = _start_probabilities(tokens, statement, len(states))
    else:
        listed = tokens.indices(body, "state", states)
        if (listed == EVERY).any():
            raise tokens.error(head, "the start cannot use '*'. List the states, or leave the start out.")
        initial = (np.isin(np.arange(len(states)), listed) != (keyword == "exclude")).astype(float)
        if not initial.any():
            raise tokens.error(head, "the start excludes every state.")
    return initial / initial.sum()


def _start_probabilities(tokens: Tokens, statement: _Statement, n_states: int) -> Floats:
    if len(statement.body) != n_states:
        raise tokens.error(
            statement.head,
            f"the start needs a probability for each of {n_states:,} states, but has {len(statement.body):,}. "
            "To start in a state by its number, write 'start include: 0'.",
        )
    initial = tokens.numbers(statement.body, "a start probability", probability=True)
    if abs(initial.sum() - 1) > ROW_SUM_TOLERANCE:
        raise tokens.error(statement.head, f"the start probabilities sum to {initial.sum():.6g}, not 1.")
    return initial
