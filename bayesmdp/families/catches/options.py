"""The options that a lake and a run share, and how records settle those left open."""

import dataclasses
import string
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted, in_words, show
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.families.catches.covariates import Covariates
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.records.cells import header_key

if TYPE_CHECKING:
    from bayesmdp.records.records import Records

# In the order in which the kernels number them.
KINDS = ("caught-or-not", "poisson", "negative-binomial")
MOST_SITES = 100
MOST_POOLS = 4
_MOST_HARMONICS = 12


@dataclass(frozen=True, kw_only=True, repr=False)
class CatchOptions(ChainFamily):
    """An option left at None is chosen from the records.

    Attributes:
        sites: Their names in order, or their number. By default those of the records.
        catches: "caught-or-not", "poisson" or "negative-binomial". By default the first where no catch is above
            1, and otherwise the last.
        site_effects: Lasting differences between sites. By default on for counts at several sites.
        day_effects: Good and bad days that all sites share. By default on where a step has several sites.
        formula: Covariates that scale the rate, such as `"log(depth) + gear"`.
        season: The number of yearly harmonics in a seasonal curve. True is 2.
        pool: Columns whose groups get partly pooled effects, such as `"angler"` or `["boat", "year"]`.
        hidden: False for catches that ignore the hidden state.
        learnt: What a fit took from its records: the typical effort, and how covariates are coded.
    """

    least_sites: ClassVar[int]

    sites: Any = None
    catches: str | None = None
    site_effects: bool | None = None
    day_effects: bool | None = None
    formula: str | None = None
    season: int = 0
    pool: Sequence[str] = ()
    hidden: bool = True
    learnt: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.catches is not None and self.catches not in KINDS:
            raise InputError(f"catches must be one of {', '.join(map(repr, KINDS))}, not {self.catches!r}.")
        for name in ("site_effects", "day_effects", "hidden"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        pool = [self.pool] if isinstance(self.pool, str) else self.pool
        if (
            not isinstance(pool, Sequence)
            or len(pool) > MOST_POOLS
            or not all(isinstance(n, str) for n in pool)
        ):
            raise InputError(f"pool must name up to {MOST_POOLS} columns, not {self.pool!r}.")
        season = 2 * self.season if isinstance(self.season, bool) else self.season
        self.__dict__.update(
            pool=list(dict.fromkeys(map(header_key, pool))),
            season=whole_number("season", season, least=0, most=_MOST_HARMONICS),
            sites=None if self.sites is None else self._checked_sites(self.sites),
        )

    def _checked_sites(self, sites: Any) -> int | list[str]:
        if isinstance(sites, str) or not np.iterable(sites):
            return whole_number("sites", sites, least=self.least_sites, most=MOST_SITES)
        names = list(map(str, sites))
        if (
            len({name.casefold() for name in names}) < len(names)
            or not self.least_sites <= len(names) <= MOST_SITES
        ):
            raise InputError(
                f"A {self.name} takes {self.least_sites} to {MOST_SITES} sites with different names, not "
                f"{len(names)}: {in_words(names or ['none'])}."
            )
        return names

    # What a lake and a run each say of their hidden chain

    state_dim: ClassVar[str]

    @property
    @abstractmethod
    def states(self) -> list[str]:
        """The names of the hidden states."""

    @property
    @abstractmethod
    def level_names(self) -> list[str]:
        """The names of the rates, from the lowest."""

    @property
    @abstractmethod
    def moves_freely(self) -> bool:
        """Whether each state has its own chances of moving."""

    @property
    def has_chances(self) -> bool:
        """Whether the levels are `p_low` and `p_high`, in place of `rate`."""
        return False

    @abstractmethod
    def levels_at_sites(self) -> Ints:
        """`[site, s]`: the level that holds at each site in each hidden state."""

    # What the options come to

    @property
    def counts(self) -> bool:
        return self.catches != "caught-or-not"

    @property
    def site_names(self) -> list[str]:
        if isinstance(self.sites, list):
            return self.sites
        count = self.sites or self.least_sites
        return list(string.ascii_uppercase[:count]) if count <= 26 else [str(n + 1) for n in range(count)]

    @property
    def typical_effort(self) -> float | None:
        """The median in the fitted records, if they have an effort."""
        return self.learnt["effort"] if self.learnt else None

    @property
    def covariates(self) -> Covariates:
        return Covariates(**self.learnt["covariates"]) if self.learnt else Covariates(None, 0, {}, {}, {})

    def exposure(self, effort: Floats) -> Floats:
        """Effort in the unit of the rates. A chance of a catch is that at the typical effort."""
        return effort / self.typical_effort if self.has_chances and self.typical_effort else effort

    def site_of(self, sites: pd.Series) -> Ints:
        """Each row's place in `site_names`, whatever its letter case."""
        places = {name.casefold(): place for place, name in enumerate(self.site_names)}
        found = np.array([places.get(name.casefold(), -1) for name in sites.cat.categories], int)[
            sites.cat.codes
        ]
        if (found < 0).any():
            raise InputError(
                f"This {self.name} has no site {sites.iloc[int(found.argmin())]!r}. It has {in_words(self.site_names)}."
            )
        return found

    def choose_options(self, records: Records) -> Self:
        rows = records.usable
        if rows.empty:
            raise InputError(f"{records.source} has no row with both a catch and some effort to fit.")
        sites = self.sites if isinstance(self.sites, list) else self._sites_in(records)
        catches = self.catches or KINDS[2 if rows["catch"].max() > 1 else 0]
        trip, step, site = rows["trip"].cat.codes, rows["step"], rows["site"].cat.codes
        shares_steps = bool(((trip.diff() == 0) & (step.diff() == 0) & (site.diff() != 0)).any())
        several = catches != KINDS[0] and bool(site.max() > site.min())
        if self.site_effects and len(sites) < 2:
            raise InputError(f"{records.source} has one site, so there are no site effects. Turn them off.")
        learnt = self.learnt or {
            "effort": float(rows["effort"].median()) if "effort" in rows else None,
            "covariates": dataclasses.asdict(Covariates.learnt(rows, self.formula, self.season, self.pool)),
        }
        family = dataclasses.replace(
            self,
            sites=sites,
            catches=catches,
            site_effects=several if self.site_effects is None else self.site_effects,
            day_effects=shares_steps if self.day_effects is None else self.day_effects,
            learnt=learnt,
        )
        family.check_catches(records)
        return family

    def _sites_in(self, records: Records) -> list[str]:
        """The records' sites, then a name for each that was never fished."""
        missing = (self.sites or self.least_sites) - len(records.sites)
        if self.sites and missing < 0:
            raise InputError(
                f"{records.source} has {counted(len(records.sites), 'site')}, but sites is {self.sites}."
            )
        return [
            *records.sites,
            *(["elsewhere"] if missing == 1 else [f"elsewhere {n + 1}" for n in range(missing)]),
        ]

    def check_catches(self, records: Records) -> None:
        catch = records.usable["catch"].to_numpy()
        if (broken := catch % 1 > 0).any():
            raise InputError(
                f"{records.source} has a catch of {catch[broken][0]:g}, but a {self.name} counts whole fish. "
                "Name a column of counts, or for yearly weights use the stock model."
            )
        if not self.counts and (catch > 1).any():
            raise InputError(
                f"{records.source} has a catch of {catch.max():g}, but the model is caught-or-not. Write 1 for any "
                'catch, or fit counts with catches="negative-binomial".'
            )

    def choices(self, records: Records) -> list[str]:
        kinds = ("caught-or-not", "Poisson counts", "negative-binomial counts")
        effort = ""
        if self.typical_effort:
            at_effort = f", with chances stated at the median effort of {show(self.typical_effort)}"
            effort = at_effort if self.has_chances else ", at rates for one unit of effort"
        sentences = [f"Catches are modelled as {kinds[KINDS.index(str(self.catches))]}{effort}."]
        effects = {
            "lasting differences between sites": self.site_effects,
            "good and bad days that all sites share": self.day_effects,
            f"the covariates {self.formula}": self.formula,
            "a season": self.season,
            **{f"differences by {name}": True for name in self.pool},
        }
        if used := [effect for effect, on in effects.items() if on]:
            sentences.append(f"The model allows for {in_words(used)}.")
        if self.formula and (
            blank := int(np.isnan(self.covariates.values(records.usable)).any(axis=1).sum())
        ):
            sentences.append(f"In {counted(blank, 'row')} a blank covariate is taken to be average.")
        return sentences

    def _blocks(self) -> Sequence[Block]:
        defaults = type(self)().options()
        stated = {k: v for k, v in self.options().items() if v != defaults[k] and k != "learnt"}
        call = f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in stated.items())})"
        return [call, *([dict(self.priors)] if self.priors else [])]
