"""Priors as small printable descriptions, which become PyMC variables when a model is built."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.calls import parsed_call
from bayesmdp.core.errors import InputError, number, positive
from bayesmdp.modelling.prior_forms import FORMS


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A distribution with PyMC's names, such as `Prior("Beta", 20, 2)` or `Prior("Normal", 0, 1, lower=0)`.

    Wherever a prior is asked for, its text, `"Beta(20, 2)"`, or `pm.Beta.dist(20, 2)` will do as well.

    Args:
        distribution: "Beta", "Exponential", "Gamma", "HalfNormal", "InverseGamma", "LogNormal", "Normal" or "Uniform".
        values: Its parameters, in PyMC's order.
        named: Its parameters by PyMC's names, and `lower` and `upper`, which truncate any distribution.

    Examples:
        >>> bm.Lake(priors={"p_stay": bm.Prior("Beta", 20, 2, lower=0.5)}).priors["p_stay"]
        Beta(alpha=20, beta=2, lower=0.5)
    """

    distribution: str
    values: tuple[float, ...]
    lower: float
    upper: float

    def __init__(self, distribution: str, /, *values: float, **named: float) -> None:
        if distribution not in FORMS:
            raise InputError(f"There is no prior {distribution!r}. Choose from {', '.join(FORMS)}.")
        form = FORMS[distribution]
        given = dict(zip(form.parameters, values, strict=False)) | named
        if len(given) != len(values) + len(named) or given.keys() - {"lower", "upper"} != {
            *form.parameters
        } - {"lower", "upper"}:
            raise InputError(
                f"A {distribution} prior takes {' and '.join(form.parameters)}, and may take bounds."
            )
        if distribution == "Uniform":
            given = {"lower": 0.0, "upper": 1.0} | given
        check = {name: number if name in ("mu", "lower", "upper") else positive for name in given}
        given = {name: check[name](f"{distribution}'s {name}", value) for name, value in given.items()}
        lower = max(given.get("lower", -math.inf), form.support[0])
        upper = min(given.get("upper", math.inf), form.support[1])
        if not lower < upper:
            raise InputError(
                f"This {distribution} prior allows no value: it runs from {lower:g} to {upper:g}."
            )
        values = tuple(given[name] for name in form.parameters)
        self.__dict__.update(distribution=distribution, values=values, lower=lower, upper=upper)

    def __repr__(self) -> str:
        """The text that gives exactly this prior."""
        return self._text(lambda value: repr(float(value)).removesuffix(".0"))

    def __str__(self) -> str:
        return self._text(lambda value: f"{value:.4g}")

    def _text(self, written: Callable[[float], str]) -> str:
        named = dict(zip(FORMS[self.distribution].parameters, self.values, strict=True)) | self._truncation
        return (
            f"{self.distribution}({', '.join(f'{name}={written(value)}' for name, value in named.items())})"
        )

    @property
    def _truncation(self) -> dict[str, float]:
        ends = zip(
            ("lower", "upper"), (self.lower, self.upper), FORMS[self.distribution].support, strict=True
        )
        return {} if self.distribution == "Uniform" else {name: end for name, end, own in ends if end != own}

    @property
    def form(self) -> str:
        """What a model's graph depends on. The numbers are data, so changing them needs no compiling."""
        return "-".join([self.distribution, *self._truncation])

    @property
    def numbers(self) -> Floats:
        return np.array([*self.values, *self._truncation.values()])

    def within(self, lower: float, upper: float) -> Prior:
        """This prior, truncated to the values that a parameter can take."""
        named = dict(zip(FORMS[self.distribution].parameters, self.values, strict=True))
        ends = {"lower": max(lower, self.lower), "upper": min(upper, self.upper)}
        return Prior(self.distribution, **named | {k: end for k, end in ends.items() if math.isfinite(end)})

    def dist(self, numbers: Any = None, **options: Any) -> Any:
        """The unnamed PyMC distribution. `numbers` is a symbolic stand-in for `self.numbers`."""
        import pymc as pm

        numbers = self.numbers if numbers is None else numbers
        names = (*FORMS[self.distribution].parameters, *self._truncation)
        named = {name: numbers[position] for position, name in enumerate(names)}
        bounds = {name: named.pop(name) for name in self._truncation}
        if not bounds:
            return getattr(pm, self.distribution).dist(**named, **options)
        # PyMC maps a truncated variable by its stated bounds alone, and would forget a Beta's own.
        own = zip(("lower", "upper"), FORMS[self.distribution].support, strict=True)
        bounds = {name: float(end) for name, end in own if math.isfinite(end)} | bounds
        return pm.Truncated.dist(getattr(pm, self.distribution).dist(**named), **bounds, **options)

    def log_density(self, values: Floats) -> Floats:
        """The log-density of values within the bounds, up to a constant."""
        return FORMS[self.distribution].log_density(values, *self.values)

    def cdf(self, values: Floats) -> Floats:
        least, most = self._shares
        return (
            FORMS[self.distribution].cdf(np.clip(values, self.lower, self.upper), *self.values) - least
        ) / (most - least)

    def quantile(self, shares: Floats) -> Floats:
        least, most = self._shares
        with np.errstate(divide="ignore", over="ignore"):
            return FORMS[self.distribution].quantile(least + shares * (most - least), *self.values)

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Floats:
        return self.quantile(rng.random(size))

    @property
    def _shares(self) -> Floats:
        """Of the whole distribution, those below each bound."""
        with np.errstate(divide="ignore", over="ignore"):
            return FORMS[self.distribution].cdf(np.array([self.lower, self.upper], dtype=float), *self.values)


def as_priors(given: Mapping[str, object]) -> dict[str, Prior]:
    """Users' priors, in any of the ways that they may be written."""
    if not isinstance(given, Mapping):
        raise InputError(
            f'priors must map names to priors, as in {{"p_stay": "Beta(20, 2)"}}, not {given!r}.'
        )
    return {name: _as_prior(name, prior) for name, prior in given.items()}


def _as_prior(name: str, given: object) -> Prior:
    try:
        if isinstance(given, Prior):
            return given
        return _parsed(given) if isinstance(given, str) else _from_pymc(given)
    except InputError as error:
        raise InputError(f"The prior for {name}: {error}") from None


def _parsed(text: str) -> Prior:
    distribution, values, named = parsed_call(text, "Beta(20, 2)")
    return Prior(distribution, *values, **named)


def _from_pymc(dist: Any) -> Prior:
    # PyTensor keeps SciPy's names and scales, where PyMC's signatures take rates.
    from_node: dict[str, Callable[..., Prior]] = {
        "beta": lambda alpha, beta: Prior("Beta", alpha, beta),
        "exponential": lambda scale: Prior("Exponential", 1 / scale),
        "gamma": lambda alpha, scale: Prior("Gamma", alpha, 1 / scale),
        "halfnormal": lambda _, sigma: Prior("HalfNormal", sigma),
        "invgamma": lambda alpha, beta: Prior("InverseGamma", alpha, beta),
        "lognormal": lambda mu, sigma: Prior("LogNormal", mu, sigma),
        "normal": lambda mu, sigma: Prior("Normal", mu, sigma),
        "uniform": lambda lower, upper: Prior("Uniform", lower, upper),
    }
    node: Any = getattr(dist, "owner", None)
    if node is None or getattr(node.op, "name", None) not in from_node or dist.ndim:
        raise InputError(f"{dist!r} is not one of {', '.join(FORMS)}. Write it like 'Beta(20, 2)'.")
    return from_node[node.op.name](*(float(value.eval()) for value in node.op.dist_params(node)))
