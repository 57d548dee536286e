"""A stock's task: its problems, its usual rules and the choice among them."""

from collections.abc import Mapping
from dataclasses import replace

from bayesmdp.core.display import show
from bayesmdp.families.stock.advisor import StockAdvisor
from bayesmdp.families.stock.choice import precautionary_choice, usual_rules
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.management import assessment_of, common_grid, first_year, stocks_of, world_of
from bayesmdp.families.stock.problems import grid_for, harvest_problems
from bayesmdp.families.stock.rules import parsed_rule, written_rule
from bayesmdp.families.stock.standards import Standards
from bayesmdp.modelling.advisor import Advisor
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.recommendation import Recommendation
from bayesmdp.modelling.task import Task
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble
from bayesmdp.records.cells import header_key
from bayesmdp.records.records import Records


class StockTask(Task[StockDecision]):
    decision_type = StockDecision
    ensemble_draws = 256
    information_draws = 16

    def settled_decision(self, decision: StockDecision, records: Records) -> StockDecision:
        series = self.family.series(records)
        index = series.current_index if decision.index is None else header_key(str(decision.index))
        if index is not None:
            series.column(index)
        return replace(decision, index=index)

    def problems(self, parameters: Parameters, records: Records, decision: StockDecision) -> Ensemble:
        stocks = stocks_of(self.family, self.family.series(records), parameters, decision)
        return harvest_problems(stocks, grid_for(stocks, decision), decision)

    def ensemble(self, fit: Fit, parameters: Parameters, decision: StockDecision) -> Ensemble:
        stocks = stocks_of(self.family, self.family.series(fit.records), parameters, decision)
        return harvest_problems(stocks, common_grid(fit, decision), decision)

    def rules(self, fit: Fit, ensemble: Ensemble, decision: StockDecision) -> dict[str, Policy]:
        world = world_of(fit, decision, 0, Stocks(**ensemble.parameters))
        return dict(usual_rules(fit, Standards(world, assessment_of(fit, decision))))

    def rule(self, text: str, fit: Fit, decision: StockDecision) -> Policy:
        return parsed_rule(text)

    def recommendation(
        self, fit: Fit, decision: StockDecision, policies: Mapping[str, Policy], seed: int
    ) -> Recommendation:
        return precautionary_choice(fit, decision, policies, seed)

    def in_words(self, policy: Policy, fit: Fit, decision: StockDecision) -> str | None:
        if rule := written_rule(policy):
            return rule.in_words()
        if decision.known_biomass or (controller := policy.controller(None)) is None:
            return None
        catch = show(float(common_grid(fit, decision).catches[controller.action[controller.start]]))
        if (controller.action == controller.action[0]).all():
            return f"catch {catch} every year"
        return f"catch {catch} in {first_year(fit, decision)}, and set each later catch from all the records so far"

    def advisor(self, fit: Fit, policy: Policy, decision: StockDecision) -> Advisor:
        return StockAdvisor(fit, policy, decision)
