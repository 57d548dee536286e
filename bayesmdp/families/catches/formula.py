"""Covariates by formula. formulaic expands the terms, but evaluates nothing: a formula may come from a stranger."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import header_key
from bayesmdp.records.labels import in_natural_order

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "log": np.log,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "I": np.positive,
}
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_MOST_CHARACTERS = 500
_MOST_TERMS = 5000
MOST_COLUMNS = 200

type Levels = Mapping[str, Sequence[str]]


def parsed(text: str) -> Any:
    """The formulaic formula with an intercept, whose every factor is looked up in a table."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError
    from formulaic.parser.types import Factor, Term

    if not isinstance(text, str) or _too_large(text):
        raise InputError(f"formula must be a short text such as 'depth + gear', not {str(text)[:80]!r}.")
    try:
        terms = [[f.expr for f in term.factors] for term in Formula(re.sub(r"^[\w\s]*~", "", text))]
    except (FormulaicError, SyntaxError, AttributeError, IndexError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the formula {text!r}: {str(error).splitlines()[0]}") from None
    if ["1"] not in terms:
        raise InputError(f"The formula {text!r} drops the intercept, but the rates are one. Leave it in.")
    looked_up = [
        Term([Factor(name, eval_method="lookup") for name in term]) for term in terms if term != ["1"]
    ]
    return Formula([Term([Factor("1", eval_method="literal")]), *looked_up])


def _too_large(text: str) -> bool:
    """Whether expanding the formula could take long: products double its terms, and powers do worse."""
    plain = re.sub(r"\w\([^()]*\)", "x", text)
    terms = (plain.count("+") + 1) * 2 ** len(re.findall(r"[*:/]", plain.replace("**", "^")))
    powers = re.findall(r"(?:\*\*|\^)\W*(\d*)", plain)
    return (
        len(text) > _MOST_CHARACTERS
        or len(powers) > 1
        or any(len(power) > 1 or (plain.count("+") + 1) ** int(power or 1) > _MOST_TERMS for power in powers)
        or terms > _MOST_TERMS
    )


def factors(text: str, rows: pd.DataFrame, blank: bool = False) -> dict[str, pd.Series]:
    """Each factor's value in each row. With `blank`, a column that `rows` lack is blank instead of an error."""

    def column(name: str) -> pd.Series:
        if (key := header_key(name)) in rows and key != "catch":
            return rows[key]
        if blank:
            return pd.Series(np.nan, rows.index)
        others = [str(other) for other in rows if other != "catch"]
        raise InputError(f"The formula needs a column {name!r}. The records have {in_words(others)}.")

    names = dict.fromkeys(f.expr for term in parsed(text) for f in term.factors if f.expr != "1")
    return {name: _factor(name, column, rows) for name in names}


def _factor(text: str, column: Callable[[str], pd.Series], rows: pd.DataFrame) -> pd.Series:
    quoted = re.findall(r"`([^`]*)`", text)
    counter = iter(range(len(quoted)))
    if not re.search(r"[(*+/-]", text):
        return column(text)

    def named(node: ast.Name) -> pd.Series:
        place = re.fullmatch(r"_quoted(\d)", node.id)
        return column(quoted[int(place[1])] if place and int(place[1]) < len(quoted) else node.id)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name():
                return numbers(named(node))
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](value(left), value(right))
            case ast.Call(ast.Name(function), [argument], []) if function in _FUNCTIONS:
                return _FUNCTIONS[function](value(argument))
        raise InputError(
            f"A formula cannot hold {text!r}. It takes columns, arithmetic, C(column) and {', '.join(_FUNCTIONS)}."
        )

    try:
        tree = ast.parse(re.sub(r"`[^`]*`", lambda _: f"_quoted{next(counter)}", text), mode="eval").body
        match tree:
            case ast.Call(ast.Name("C"), [ast.Name() as name], []):
                return labels(named(name))
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            return pd.Series(value(tree), rows.index)
    except SyntaxError, OverflowError:
        raise InputError(f"Cannot read {text!r} in the formula.") from None
    except FloatingPointError as error:
        raise InputError(
            f"The formula's {text} fails on these records ({error}). For zeros, use log1p."
        ) from None


def numbers(column: pd.Series) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"The formula needs numbers in {column.name!r}, which holds {column.iloc[0]!r}.")
    return column.to_numpy(float)


def labels(column: pd.Series) -> pd.Series:
    """A column as categories of text, in which 2020.0 reads 2020."""
    column = column.astype("category")
    return column.cat.rename_categories(
        lambda value: f"{value:.15g}" if isinstance(value, float) else str(value)
    )


def labels_in(column: pd.Series) -> list[str]:
    """Those that occur, in an order that does not depend on the order of the rows."""
    return in_natural_order(labels(column).cat.remove_unused_categories()).cat.categories.tolist()


def levels_in(text: str, rows: pd.DataFrame) -> dict[str, list[str]]:
    """The categories of each factor that is not a number."""
    return {
        name: labels_in(values)
        for name, values in factors(text, rows).items()
        if not pd.api.types.is_numeric_dtype(values)
    }


def formula_columns(text: str, levels: Levels, rows: pd.DataFrame) -> pd.DataFrame:
    """The model matrix without its intercept. It is blank where a value is, or a category is not in `levels`."""
    formula = parsed(text)
    table = pd.DataFrame(
        {
            name: labels(values).cat.set_categories(levels[name]) if name in levels else numbers(values)
            for name, values in factors(text, rows, blank=True).items()
        },
        rows.index,
    )
    terms = [[factor.expr for factor in term.factors] for term in formula]
    if (
        sum(np.prod([max(len(levels.get(name, ())) - 1.0, 1) for name in term]) for term in terms)
        > MOST_COLUMNS
    ):
        raise InputError(
            f"The formula {text!r} makes over {MOST_COLUMNS} columns. Pool a factor with many values."
        )
    matrix = formula.get_model_matrix(table, na_action="ignore", context={})
    columns = pd.DataFrame(np.array(matrix, float), rows.index, matrix.columns)
    for names, (_, place) in zip(terms[1:], list(matrix.model_spec.term_slices.items())[1:], strict=True):
        columns.iloc[table[names].isna().any(axis=1).to_numpy(), place] = np.nan
    return columns.iloc[:, 1:]
