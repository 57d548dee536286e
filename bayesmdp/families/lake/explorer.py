"""`explore`: a lake on sliders, in a notebook."""

import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.core.errors import ConvergenceWarning, InputError, number, whole_number
from bayesmdp.core.seeds import Seed, child_seeds, generator
from bayesmdp.evaluation.evaluate import evaluate
from bayesmdp.evaluation.simulate import Simulation, simulate
from bayesmdp.families.lake.explorer_view import View
from bayesmdp.families.lake.family import Lake
from bayesmdp.families.lake.plots import THRESHOLDS, best_place
from bayesmdp.families.lake.rules import Stay, Threshold
from bayesmdp.families.lake.threshold_curve import threshold_returns
from bayesmdp.modelling.fit import Fit
from bayesmdp.planning.solve import solve
from bayesmdp.policies.rules import RandomPolicy

if TYPE_CHECKING:
    from bayesmdp.problems import POMDP

_CHANCES = ("p_stay", "p_high", "p_low")
_LAKE = (*_CHANCES, "switch_cost")
_START = {"p_stay": 0.96, "p_high": 0.3, "p_low": 0.1, "switch_cost": 0.25, "horizon": 100}
_POLICIES = ("threshold", "stay", "optimal", "random")
_LUCK = {True: ("Same luck for each setting", "lock"), False: ("New luck for each setting", "unlock")}
_PICTURE_SIZE = {"image/png": {"width": 1008, "height": 546}}
_MOST_STEPS = 2000
# The histogram of beliefs is of this many trips, of which the first is shown.
_TRIPS = 40
# With no kernel behind them, JupyterLab puts an error in the sliders' place. This says what to do instead.
_WITHOUT_KERNEL = """<style>
.jp-OutputArea:has(.bayesmdp-explorer) .jp-OutputArea-output.jupyter-widgets:not(:has(*)) {
  visibility: hidden; font-size: 0;
  &::before { content: "Run this cell to use the sliders."; visibility: visible; font-size: 14px; }
}
</style>"""


def explore(
    fit: Fit | None = None,
    *,
    policy: str = "threshold",
    seed: Seed = 0,
    p_stay: float | None = None,
    p_high: float | None = None,
    p_low: float | None = None,
    switch_cost: float | None = None,
    horizon: int | None = None,
    threshold: float | None = None,
) -> Explorer:
    """Sliders for a lake of two sites, with a trip, its beliefs and the return of every threshold.

    Args:
        fit: A plain lake's fit, whose posterior means, cost and horizon replace the defaults below.
        policy: The first choice of "threshold", "stay", "optimal" or "random".
        seed: For the luck.
        p_stay: The chance that the school stays for a step. By default 0.96.
        p_high: The chance of a catch at the school's site. By default 0.3.
        p_low: The chance of a catch at the other. By default 0.1.
        switch_cost: What a move costs, in fish. By default 0.25.
        horizon: The steps in a trip, up to 2,000. By default 100.
        threshold: The belief below which to move. By default the best one.

    Returns:
        The explorer, which shows itself as the last line of a notebook's cell.
    """
    given = zip((*_START, "threshold"), (p_stay, p_high, p_low, switch_cost, horizon, threshold), strict=True)
    start = {name: value for name, value in given if value is not None}
    if policy not in _POLICIES:
        raise InputError(f"policy must be one of {', '.join(map(repr, _POLICIES))}, not {policy!r}.")
    values = _START | ({} if fit is None else _fitted(fit)) | start
    horizon = whole_number("horizon", values["horizon"], most=_MOST_STEPS)
    _, returns = _lake(*(number(name, values[name]) for name in _LAKE), horizon)
    threshold = number("threshold", start.get("threshold", THRESHOLDS[best_place(returns)]), least=0, most=1)
    sites = ["A", "B"] if fit is None else fit.records.sites
    return Explorer(values | {"threshold": threshold, "policy": policy}, sites, seed)


def _fitted(fit: Fit) -> dict[str, float]:
    is_lake = isinstance(fit, Fit) and isinstance(fit.family, Lake) and len(fit.family.states) == 2
    if not is_lake or fit.scalars().keys() != {*_CHANCES} or fit.settings.get("travel_costs") is not None:
        raise InputError(
            "The explorer starts from the fit of a plain lake: two sites, caught-or-not records and one switch "
            "cost. For an analysis, pass analysis.fit. For other models, use bm.sweep and bm.plots."
        )
    settings = {name: getattr(fit.decision(), name) for name in ("switch_cost", "horizon")}
    return {name: float(draws.mean()) for name, draws in fit.scalars().items()} | settings


@lru_cache(8)
def _lake(
    p_stay: float, p_high: float, p_low: float, switch_cost: float, horizon: int
) -> tuple[POMDP, Floats]:
    """The problem, and the return of each threshold in it."""
    lake = Lake().problem(p_stay=p_stay, p_high=p_high, p_low=p_low, switch_cost=switch_cost)
    return lake, threshold_returns(lake, THRESHOLDS, horizon)


class Explorer:
    """What `explore` returns. It shows itself as the last line of a cell.

    Attributes:
        controls: The widgets by name: the sliders, `policy`, `same_luck` and `new_luck`. Setting a value redraws.
        simulation: The trips behind the picture, which shows the first.
        expected: The chosen policy's expected return.
        image: The picture's widget.
        widget: All of it, to place in a layout of your own.
    """

    simulation: Simulation
    expected: float

    def __init__(self, start: Mapping[str, Any], sites: Sequence[str], seed: Seed) -> None:
        try:
            import ipywidgets as widgets
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                'The explorer needs ipywidgets. In the project\'s folder, run: pip install ".[notebook]"'
            ) from error
        self.controls = _controls(widgets, start)
        self.image = widgets.Image(format="png", layout={"max_width": "100%", "width": "1008px"})
        self._caption, self._view, self._rng = widgets.HTML(), View(sites), generator(seed)
        *sliders, policy, same_luck, new_luck = self.controls.values()
        wrapped = {"flex_flow": "row wrap", "max_width": "1008px"}
        rows = [widgets.Box(row, layout=wrapped) for row in (sliders, [policy, same_luck, new_luck])]
        self._sliders = widgets.VBox(rows)
        self.widget = widgets.VBox([self._sliders, self._caption, self.image])
        self._shown: list[Any] = []
        same_luck.observe(_say_luck, "value")
        for control in (*sliders, policy):
            control.observe(self._changed, "value")
        new_luck.on_click(self._draw_luck)
        self._draw_luck()

    def _ipython_display_(self) -> None:
        """The caption and the picture are ordinary outputs, which a saved notebook keeps as they last were."""
        from IPython.display import display

        sliders = self._sliders._repr_mimebundle_() | {"text/plain": "Run this cell to use the sliders."}
        display(sliders, raw=True)
        self._shown = [
            display(one, raw=True, metadata=_PICTURE_SIZE, display_id=True) for one in self._outputs()
        ]

    def _outputs(self) -> list[dict[str, str]]:
        caption = f'<p class="bayesmdp-explorer">{self._caption.value}</p>{_WITHOUT_KERNEL}'
        return [{"text/html": caption}, {"image/png": b64encode(self.image.value).decode()}]

    def _changed(self, change: Mapping[str, Any]) -> None:
        high, low = self.controls["p_high"], self.controls["p_low"]
        if low.value > high.value:
            # One slider pushes the other, whose own change redraws.
            (high if change["owner"] is low else low).value = change["new"]
        elif self.controls["same_luck"].value:
            self._redraw()
        else:
            self._draw_luck()

    def _draw_luck(self, _button: object = None) -> None:
        [self._luck] = child_seeds(self._rng, 1)
        self._redraw()

    def _redraw(self) -> None:
        name, horizon, *values = (self.controls[key].value for key in ("policy", "horizon", *_LAKE))
        lake, returns = _lake(*values, horizon)
        slider = self.controls["threshold"]
        slider.disabled = name != "threshold"
        threshold = None if slider.disabled else slider.value
        policy, self.expected = _policy(name, lake, horizon, slider.value, returns)
        self.simulation = trips = simulate(policy, lake, horizon, trips=_TRIPS, seed=self._luck)
        self.image.value = self._view.png(
            trips, returns, threshold, self.expected if slider.disabled else None
        )
        moves = np.count_nonzero(np.diff(trips.states[0] // 2))
        self._caption.value = (
            f"This trip: <b>{trips.observations[0].sum()} fish</b> and <b>{counted(moves, 'move')}</b>, a return of "
            f"<b>{trips.returns[0]:.2f}</b>. On average this policy earns <b>{self.expected:.2f}</b>, and staying "
            f"earns {returns[0]:.2f}."
        )
        for handle, output in zip(self._shown, self._outputs(), strict=False):
            handle.update(output, raw=True, metadata=_PICTURE_SIZE)


def _say_luck(change: Mapping[str, Any]) -> None:
    change["owner"].description, change["owner"].icon = _LUCK[change["new"]]


def _policy(name: str, lake: POMDP, horizon: int, threshold: float, returns: Floats) -> tuple[Any, float]:
    """The policy of that name, and its expected return."""
    if name == "threshold":
        return Threshold(threshold), float(np.interp(threshold, THRESHOLDS, returns))
    if name == "optimal":
        # The policy's own return is shown, which holds however loose the solver's upper bound is.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solution: Any = solve(lake, horizon=horizon)
        return solution.policy, solution.lower
    policy = Stay() if name == "stay" else RandomPolicy()
    return policy, float(evaluate(policy, lake, horizon).value)


def _controls(widgets: Any, start: Mapping[str, Any]) -> dict[str, Any]:
    look = {"style": {"description_width": "80px"}, "layout": {"width": "325px"}}

    def slider(name: str, most: float, step: float, tooltip: str) -> Any:
        ends = {
            "max": max(most, start[name]),
            "step": step,
            "readout_format": ".3f" if step < 0.01 else ".2f",
        }
        return widgets.FloatSlider(start[name], description=name, tooltip=tooltip, **ends, **look)

    steps = {"min": 1, "max": max(400, start["horizon"]), "tooltip": "The steps in a trip"}
    return {
        "p_stay": slider("p_stay", 1, 0.005, "The chance that the school stays where it is for a step"),
        "p_high": slider("p_high", 1, 0.005, "The chance of a catch at the school's site"),
        "p_low": slider("p_low", 1, 0.005, "The chance of a catch at the other site"),
        "threshold": slider("threshold", 1, 0.01, "Move when the belief in your own site falls below this"),
        "switch_cost": slider("switch_cost", 2, 0.01, "What a move costs, in fish"),
        "horizon": widgets.IntSlider(start["horizon"], description="horizon", **steps, **look),
        "policy": widgets.Dropdown(options=_POLICIES, value=start["policy"], description="policy", **look),
        "same_luck": widgets.ToggleButton(
            True, description=_LUCK[True][0], icon=_LUCK[True][1], layout={"width": "220px"}
        ),
        "new_luck": widgets.Button(description="Draw new luck", icon="random"),
    }
