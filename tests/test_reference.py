"""All that docs/api lists explains its arguments and its result, and its examples run."""

import dataclasses
import doctest
import inspect
import pkgutil
import re
import sys
from annotationlib import Format
from pathlib import Path

import numpy as np
import pymc as pm
import pytest

import bayesmdp as bm

PAGES = sorted((Path(__file__).resolve().parents[1] / "docs" / "api").glob("*.md"))
MAIN = "analyze backtest explain fit read_records Lake Run Stock Tabular Choices HiddenMarkov MDP POMDP solve compare"


def listed():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name, members in re.findall(
        r"^::: bayesmdp\.(\S+)(?:\s+options:\s+members: \[(.*)\])?", text, re.MULTILINE
    ):
        yield name
        yield from (f"{name}.{member}" for member in members.replace(",", " ").split())
    yield from (f"plots.{name}" for name in bm.plots.__all__)


NAMES = [name for name in listed() if name != "report.plots"]


def find(name):
    return pkgutil.resolve_name(f"bayesmdp.{name}")


def described(thing):
    sections = re.findall(r"^(?:Args|Attributes):\n((?: .*\n?)+)", inspect.getdoc(thing) or "", re.MULTILINE)
    return set(re.findall(r"^    \**(\w+):", "".join(sections), re.MULTILINE))


def signature(thing):
    return inspect.signature(thing, annotation_format=Format.STRING)


def arguments(thing):
    if inspect.isclass(thing):
        is_built_by_users = thing.__name__ in bm.__all__ and not issubclass(thing, Exception)
        if not is_built_by_users and not dataclasses.is_dataclass(thing):
            return set()
    return {name for name in signature(thing).parameters if name != "self" and not name.startswith("_")}


def test_every_public_name_is_listed():
    assert set(bm.__all__) - {*NAMES, "plots"} == set()


@pytest.mark.parametrize("name", NAMES)
def test_each_argument_and_the_result_are_explained(name):
    thing = find(name)
    assert inspect.getdoc(thing), "It has no docstring."
    if inspect.isclass(thing):
        # A class may leave inherited fields to a base that has an entry of its own.
        bases = [base for base in thing.__mro__ if any(each.endswith(base.__name__) for each in NAMES)]
        assert arguments(thing).difference(*map(described, [*bases, thing.__init__])) == set()
    elif callable(thing):
        assert arguments(thing) == described(thing)
        assert signature(thing).return_annotation == "None" or "\nReturns:\n" in inspect.getdoc(thing)


def test_pythons_own_signature_works_on_every_name():
    functions = [thing for thing in map(find, NAMES) if inspect.isfunction(thing)]
    assert len([inspect.signature(function) for function in functions]) > 100


def has_example(name):
    try:
        return ">>>" in (inspect.getdoc(find(name)) or "")
    except AttributeError, ImportError:
        return False  # The test above reports it.


def test_the_main_names_have_examples():
    assert [name for name in MAIN.split() if not has_example(name)] == []


@pytest.mark.parametrize("name", [name for name in NAMES if has_example(name)])
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = vars(sys.modules[find(name).__module__]) | {"bm": bm, "np": np, "pm": pm}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(find(name)), names, name, None, None)
    assert doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example).failed == 0
