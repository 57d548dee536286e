"""One description of a result gives both its text and its HTML form."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, SupportsIndex

if TYPE_CHECKING:
    import pandas as pd

type Block = str | Mapping[str, object] | pd.DataFrame

_MOST_ROWS = 40


def show(value: object) -> str:
    """A value as people read it: four significant digits, and no exponent for large numbers."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def percent(chance: float) -> str:
    """A chance that was estimated from draws, and so is never quite none or certain."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def counted(count: SupportsIndex, noun: str) -> str:
    """A count with its noun, such as "1 trip" or "2,000 trips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(names: Sequence[str], most: int = 12) -> str:
    """The list "a, b and c", cut short after `most` names."""
    *first, last = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(first)} and {last}" if first else last


def block_text(block: Block) -> str:
    if isinstance(block, str):
        return block
    if isinstance(block, Mapping):
        width = max(map(len, block), default=0)
        return "\n".join(f"  {name:<{width}}  {show(value)}" for name, value in block.items())
    return block.to_string(float_format=show, max_rows=_MOST_ROWS)


def block_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, Mapping):
        rows = (f"<tr><th>{escape(k)}</th><td>{escape(show(v))}</td></tr>" for k, v in block.items())
        return f"<table>{''.join(rows)}</table>"
    return block.to_html(float_format=show, max_rows=_MOST_ROWS, border=0, escape=True)


class Displayed:
    """A result that reads well in a terminal and a notebook. Dataclasses need `repr=False` to keep this."""

    def _blocks(self) -> Sequence[Block]:
        """Sentences, named values and tables, in reading order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(block_text, self._blocks()))

    def _repr_html_(self) -> str:
        # The classes stop MathJax from reading a dollar sign in a user's name as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(block_html, self._blocks()))}</div>'
