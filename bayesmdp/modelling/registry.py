"""Families by the names that study files, saved fits and the command line use."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from bayesmdp.core.errors import InputError
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.own_model import OwnModel

BUILT_IN = {
    "choices": "bayesmdp.families.choices.family",
    "lake": "bayesmdp.families.lake.family",
    "run": "bayesmdp.families.run.family",
    "stock": "bayesmdp.families.stock.family",
    "tabular": "bayesmdp.families.tabular",
}


def family_type(name: str) -> type[Family]:
    """A built-in family, or else the latest class of that name that the user has defined."""
    if name == OwnModel.name:
        return OwnModel
    if name.lower() in BUILT_IN:
        name = name.lower()
        import_module(BUILT_IN[name])
    named = [kind for kind in _descendants(Family) if vars(kind).get("name") == name]
    if not named:
        raise InputError(
            f"There is no family {name!r}. Choose from {', '.join(BUILT_IN)}, or import your own class first."
        )
    return named[0] if name in BUILT_IN else named[-1]


def named_family(name: str, options: Mapping[str, Any], priors: Mapping[str, Any]) -> Family:
    kind = family_type(name)
    known = kind().options()
    if unknown := sorted(options.keys() - known):
        raise InputError(f"The {name} model has no option {unknown[0]!r}. It has {', '.join(known)}.")
    return kind(priors=priors, **options)


def _descendants(kind: type[Any]) -> Iterator[type[Family]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
