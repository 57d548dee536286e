"""Exact answers for short trips, by listing everything that can happen."""

from collections import defaultdict

import numpy as np


def trips(problem, choose, horizon):
    """Each possible trip as (chance, return, states, actions). `choose` maps the history to action chances."""
    reward = np.broadcast_to(np.atleast_3d(problem.reward), problem.transition.shape)
    paid = problem.observation_reward

    def continued(chance, total, states, history):
        if len(history) == horizon:
            yield chance, total, states, [action for action, _ in history]
            return
        for action, taken in choose(history).items():
            joint = problem.transition[states[-1], action, :, None] * problem.observation[action]
            for state, seen in np.argwhere(joint > 0):
                pay = reward[states[-1], action, state] + (0 if paid is None else paid[action, seen])
                later = total + problem.discount ** len(history) * pay
                step = [*states, state], [*history, (action, seen)]
                yield from continued(chance * taken * joint[state, seen], later, *step)

    for first in np.flatnonzero(problem.initial):
        yield from continued(problem.initial[first], 0.0, [first], [])


def mean_and_sd(problem, choose, horizon):
    chances, returns = np.array([trip[:2] for trip in trips(problem, choose, horizon)]).T
    mean = chances @ returns
    return mean, np.sqrt(chances @ (returns - mean) ** 2)


def following(controller):
    def choose(history):
        node = controller.start
        for _, seen in history:
            node = controller.successor[node, seen]
        return {controller.action[node]: 1}

    return choose


def on_beliefs(rule, model):
    """`rule(belief, step)`, with the belief filtered by `model`."""

    def choose(history):
        belief = model.initial
        for action, seen in history:
            belief = belief @ model.transition[:, action] * model.observation[action, :, seen]
            belief = belief / belief.sum()
        return {rule(belief, len(history)): 1}

    return choose


def controller_value(controller, problem):
    """The endless value, by one dense linear solve over nodes and states."""
    count, size = len(controller.action), problem.n_states
    moves = defaultdict(float)
    for node, action in enumerate(controller.action):
        for seen, after in enumerate(controller.successor[node]):
            moves[node, after] += problem.transition[:, action] * problem.observation[action, :, seen]
    chain = np.block([[moves[i, j] + np.zeros((size, size)) for j in range(count)] for i in range(count)])
    reward = problem.expected_reward[:, controller.action].T.ravel()
    values = np.linalg.solve(np.eye(count * size) - problem.discount * chain, reward)
    return values.reshape(count, size)[controller.start] @ problem.initial
