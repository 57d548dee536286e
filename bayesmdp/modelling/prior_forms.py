"""The distributions that a prior can have. `scipy.stats` has them too, but takes longer to import than a fit."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special


class Form(NamedTuple):
    """PyMC's names for the parameters, and functions of a value and those. `log_density` is up to a constant."""

    parameters: tuple[str, ...]
    log_density: Callable[..., Any]
    cdf: Callable[..., Any]
    quantile: Callable[..., Any]
    support: tuple[float, float] = (0, math.inf)


FORMS = {
    "Beta": Form(
        ("alpha", "beta"),
        lambda x, alpha, beta: special.xlogy(alpha - 1, x) + special.xlog1py(beta - 1, -x),
        lambda x, alpha, beta: special.betainc(alpha, beta, x),
        lambda p, alpha, beta: special.betaincinv(alpha, beta, p),
        (0, 1),
    ),
    "Exponential": Form(
        ("lam",),
        lambda x, lam: -lam * x,
        lambda x, lam: -np.expm1(-lam * x),
        lambda p, lam: -np.log1p(-p) / lam,
    ),
    "Gamma": Form(
        ("alpha", "beta"),
        lambda x, alpha, beta: special.xlogy(alpha - 1, x) - beta * x,
        lambda x, alpha, beta: special.gammainc(alpha, beta * x),
        lambda p, alpha, beta: special.gammaincinv(alpha, p) / beta,
    ),
    "HalfNormal": Form(
        ("sigma",),
        lambda x, sigma: -((x / sigma) ** 2) / 2,
        lambda x, sigma: 2 * special.ndtr(x / sigma) - 1,
        lambda p, sigma: sigma * special.ndtri((1 + p) / 2),
    ),
    "InverseGamma": Form(
        ("alpha", "beta"),
        lambda x, alpha, beta: -(alpha + 1) * np.log(x) - beta / x,
        lambda x, alpha, beta: special.gammaincc(alpha, beta / x),
        lambda p, alpha, beta: beta / special.gammainccinv(alpha, p),
    ),
    "LogNormal": Form(
        ("mu", "sigma"),
        lambda x, mu, sigma: -np.log(x) - ((np.log(x) - mu) / sigma) ** 2 / 2,
        lambda x, mu, sigma: special.ndtr((np.log(x) - mu) / sigma),
        lambda p, mu, sigma: np.exp(mu + sigma * special.ndtri(p)),
    ),
    "Normal": Form(
        ("mu", "sigma"),
        lambda x, mu, sigma: -(((x - mu) / sigma) ** 2) / 2,
        lambda x, mu, sigma: special.ndtr((x - mu) / sigma),
        lambda p, mu, sigma: mu + sigma * special.ndtri(p),
        (-math.inf, math.inf),
    ),
    "Uniform": Form(
        ("lower", "upper"),
        lambda x, lower, upper: np.zeros_like(x),
        lambda x, lower, upper: (x - lower) / (upper - lower),
        lambda p, lower, upper: lower + p * (upper - lower),
        (-math.inf, math.inf),
    ),
}
