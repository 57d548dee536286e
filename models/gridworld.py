"""The 5 x 5 gridworld of Sutton and Barto's "Reinforcement Learning", built from its joint dynamics.

Walking into a wall costs 1. Two cells pay a prize and send you elsewhere. Run this file to solve it.
"""

import bayesmdp as bm

SIDE = 5
MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
JUMPS = {(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)}


def outcome(cell, move):
    """The next cell and the reward."""
    row, column = cell[0] + move[0], cell[1] + move[1]
    inside = 0 <= row < SIDE and 0 <= column < SIDE
    return JUMPS.get(cell, ((row, column), 0) if inside else (cell, -1))


def gridworld(discount=0.9):
    cells = [(row, column) for row in range(SIDE) for column in range(SIDE)]
    dynamics = {cell: {name: [(1.0, *outcome(cell, move))] for name, move in MOVES.items()} for cell in cells}
    return bm.MDP.from_dynamics(dynamics, discount)


if __name__ == "__main__":
    print(bm.solve(gridworld()).value.reshape(SIDE, SIDE).round(1))
