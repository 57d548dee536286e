"""Every plot. Each takes an optional `ax`, and returns the axes that it drew on: a list, where there are panels."""

from bayesmdp.families.choices.plots import plot_moves_by_belief, plot_moves_by_catches, plot_rules
from bayesmdp.families.lake.plots import plot_beliefs, plot_thresholds, plot_trip
from bayesmdp.families.stock.plots import (
    plot_biomass,
    plot_harvest_rules,
    plot_index,
    plot_indices,
    plot_kobe,
    plot_projections,
    plot_retrospective,
    plot_trade_off,
)
from bayesmdp.report.comparison_plots import (
    plot_backtest,
    plot_comparison,
    plot_differences,
    plot_information,
    plot_sweep,
    plot_trip_returns,
)
from bayesmdp.report.fit_plots import plot_forecasts, plot_hidden_state, plot_posterior, plot_ranks
from bayesmdp.report.mdp_diagram import plot_mdp
from bayesmdp.report.mdp_plots import plot_convergence, plot_grid, plot_rewards
from bayesmdp.report.pomdp_plots import plot_belief_value, plot_policy_graph

__all__ = [
    "plot_backtest",
    "plot_belief_value",
    "plot_beliefs",
    "plot_biomass",
    "plot_comparison",
    "plot_convergence",
    "plot_differences",
    "plot_forecasts",
    "plot_grid",
    "plot_harvest_rules",
    "plot_hidden_state",
    "plot_index",
    "plot_indices",
    "plot_information",
    "plot_kobe",
    "plot_mdp",
    "plot_moves_by_belief",
    "plot_moves_by_catches",
    "plot_policy_graph",
    "plot_posterior",
    "plot_projections",
    "plot_ranks",
    "plot_retrospective",
    "plot_rewards",
    "plot_rules",
    "plot_sweep",
    "plot_thresholds",
    "plot_trade_off",
    "plot_trip",
    "plot_trip_returns",
]
