"""What a family of catches from a hidden Markov chain adds, so that one set of checks serves them all."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bayesmdp.core.arrays import Floats
from bayesmdp.core.seeds import Seed
from bayesmdp.modelling.family import Family, Parameters

if TYPE_CHECKING:
    from bayesmdp.records.records import Records


@dataclass(frozen=True, kw_only=True, repr=False)
class ChainFamily(Family):
    """Its steps are the distinct (trip, step) pairs of `records.usable`, in order.

    The hooks also take other records than the fitted ones, such as the first part of each trip.
    """

    # What the hidden state is, to follow "no sign of".
    hidden_name: ClassVar[str]
    figures: ClassVar[Mapping[str, str | Callable[..., Any]]] = {
        "The chance of each hidden state through time, given all the records, with the catches.": "plot_hidden_state"
    }

    @abstractmethod
    def without_hidden_state(self) -> Self:
        """The same model, but with catches that do not depend on the hidden state."""

    @abstractmethod
    def log_forecast(self, parameters: Parameters, records: Records) -> Floats:
        """`[draw, step]`: the log-probability of each step's catches, given the trip's earlier steps."""

    @abstractmethod
    def draw_forecast(self, parameters: Parameters, records: Records, seed: Seed = None) -> Floats:
        """`[draw, usable row]`: catches drawn for each step, given the trip's earlier recorded catches."""

    @abstractmethod
    def mean_forecast(self, parameters: Parameters, records: Records) -> Floats:
        """`[draw, usable row]`: the expectation of `draw_forecast`."""
