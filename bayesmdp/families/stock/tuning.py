"""The usual written rules, each as bold as the standards allow."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesmdp.families.stock.rules import (
    Assessment,
    ConstantCatch,
    Escapement,
    HarvestRate,
    HarvestRule,
    HockeyStick,
)
from bayesmdp.families.stock.standards import Standards

_HALVINGS = 9
# Standard errors by which a tuned rule clears the standards, so that it also meets them under other luck.
_SPARE = 1.0
# In Bmsy: where the hockey stick closes, and ICES's trigger for surplus-production models.
_LOWER, _ICES_TRIGGER = 0.4, 0.5
# ICES advises this quantile of the catch at Fmsy.
_ICES_SHARE = 0.35


def tuned_rules(standards: Standards) -> dict[str, HarvestRule]:
    """Rules under the assessment's terms. The limit on cuts gives way where no rule of a kind is safe with it."""
    world, assessment = standards.world, standards.assessment
    f_msy = assessment.terms.most_rate or 0.0
    freed = replace(assessment, terms=replace(assessment.terms, most_cut=None))
    b_msy, capacity = float(np.median(world.points["b_msy"])), float(np.median(world.stocks.K))

    def is_safe(rule: HarvestRule, outlook: Assessment) -> bool:
        return not standards.missed(world.under(replace(rule, outlook=outlook)), _SPARE)

    def boldest(make: Callable[[float], HarvestRule], safe: float, bold: float) -> HarvestRule | None:
        """Bisection: within the cap at Fmsy, a bolder rule of a kind yields more. None if no rule is safe."""
        if (outlook := next((one for one in (assessment, freed) if is_safe(make(safe), one)), None)) is None:
            return None
        value = bold
        for _ in range(_HALVINGS + 1):
            if not is_safe(make(value), outlook):
                bold = value
            elif (safe := value) == bold:
                break
            value = _round((safe + bold) / 2)
        return replace(make(safe), outlook=outlook)

    most = HarvestRate(f_msy, outlook=assessment).catch(
        np.array(assessment.present), assessment.terms.last_catch
    )
    rules = {"constant catch": boldest(ConstantCatch, 0.0, _round(float(most) / 1.005))}
    ices_rate = np.quantile(world.points["f_msy"] * world.stocks.biomass, _ICES_SHARE) / assessment.present
    lower, upper = _round(_LOWER * b_msy), _round(b_msy)
    if world.decision.index is not None or world.decision.known_biomass:
        rules |= {
            "Fmsy": HarvestRate(f_msy, outlook=assessment),
            "ICES rule": HockeyStick(
                min(_round(ices_rate), f_msy), 0.0, _round(_ICES_TRIGGER * b_msy), outlook=assessment
            ),
            "harvest rate": boldest(HarvestRate, 0.0, f_msy),
            "escapement": boldest(Escapement, _round(2 * capacity), lower),
            "hockey stick": boldest(lambda rate: HockeyStick(rate, lower, upper), 0.0, f_msy),
        }
    return {name: rule for name, rule in rules.items() if rule is not None}


def _round(value: float) -> float:
    return float(f"{value:.3g}")
