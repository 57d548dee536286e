"""A problem file as an array of word numbers, so that all later steps work on whole arrays."""

import re
import unicodedata
from collections import defaultdict
from itertools import count

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.problems.checks import Names

PREAMBLE = ("discount", "values", "states", "actions", "observations")
STARTS = ("start", "include", "exclude")
TABLES = ("T", "O", "R")
RESERVED = frozenset((*PREAMBLE, *STARTS, *TABLES, "uniform", "identity", "reward", "cost", "reset"))
EVERY, UNKNOWN = -1, -2

_COMMENT = re.compile(r"#.*")
_LOOSE_SIGN = re.compile(r"([+-])(?<![\w-].)(\s+)(?=[\d.])")
_CHUNK = re.compile(r".{1,500000}[^\s]*", re.DOTALL)


class Tokens:
    """The words of a file, without its comments.

    Attributes:
        words: Each distinct word once.
        codes: For each position in the file, its word's place in `words`.
        heads: The positions of the keywords that open a statement, and then the end of the file.
    """

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._text = _LOOSE_SIGN.sub(r"\2\1", unicodedata.normalize("NFC", _COMMENT.sub("", text)))
        self._code_of: dict[str, int] = defaultdict(count().__next__)
        parts = [self._encoded(_split(chunk[0])) for chunk in _CHUNK.finditer(self._text)]
        # Blank words at the end let a statement look ahead without a check of the length.
        self.codes = np.concatenate([*parts, self._encoded([""] * 10)])
        self.words = list(self._code_of)
        self._numbers = np.fromiter(map(_as_number, self.words), np.float64, len(self.words))
        self.colon = self.is_word(slice(None), ":")
        opens = self.colon[1:] & ~self.colon[:-1]
        opens[1:] &= ~self.colon[:-2]
        self.heads = np.append(np.flatnonzero(opens), len(self.codes) - 10)

    def _encoded(self, words: list[str]) -> Ints:
        return np.fromiter(map(self._code_of.__getitem__, words), np.int32, len(words))

    def __getitem__(self, position: int | np.integer) -> str:
        return self.words[self.codes[position]]

    def is_word(self, positions: Ints | slice, *words: str) -> Bools:
        wanted = np.zeros(len(self.words), bool)
        wanted[[self._code_of[word] for word in words if word in self._code_of]] = True
        return wanted[self.codes[positions]]

    def numbers(self, positions: Ints, what: str, *, probability: bool) -> Floats:
        """The numbers at `positions`. Anything else is refused, as not being `what`."""
        values = self._numbers[self.codes[positions]]
        valid = (values >= 0) & (values <= 1) if probability else np.isfinite(values)
        if not valid.all():
            at = positions[valid.argmin()]
            span = "a number from 0 to 1" if probability else "a number"
            raise self.error(at, f"{what} must be {span}, not {self.quoted(at)}.")
        return values

    def indices(self, positions: Ints, kind: str, names: Names) -> Ints:
        """The items that are cited at `positions` by name or by number, with `EVERY` for a `*`."""
        named = {} if isinstance(names, range) else {name: index for index, name in enumerate(names)}
        named["*"] = EVERY
        codes = self.codes[positions]
        index_of = np.zeros(len(self.words), np.int32)
        index_of[codes] = 1
        used = np.flatnonzero(index_of)
        words = [self.words[code] for code in used.tolist()]
        index_of[used] = [int(w) if is_count(w) else named.get(w, UNKNOWN) for w in words]
        indices = index_of[codes]
        if (unknown := (indices == UNKNOWN) | (indices >= len(names))).any():
            at = positions[unknown.argmax()]
            listed = "" if isinstance(names, range) or len(names) > 12 else f"{', '.join(names)}, or "
            choices = f"The {kind}s are {listed}0 to {len(names) - 1}."
            raise self.error(at, f"there is no {kind} {self.quoted(at)}. {choices}")
        return indices

    def quoted(self, position: int | np.integer) -> str:
        return repr(self[position][:40]) if self[position] else "the end of the file"

    def error(self, position: int | np.integer, message: str) -> InputError:
        """A refusal that names the line of the word at `position`."""
        words_per_line = [len(_split(line)) for line in self._text.rstrip().split("\n")]
        line = min(np.searchsorted(np.cumsum(words_per_line), position, "right") + 1, len(words_per_line))
        return InputError(f"{self.name}, line {line}: {message}")


def is_count(word: str) -> bool:
    """Whether `word` is a whole number that is small enough to be a count or an index."""
    return word.isascii() and word.isdigit() and len(word) < 10


def _split(text: str) -> list[str]:
    return text.replace(":", " : ").split()


def _as_number(word: str) -> float:
    try:
        return np.nan if "_" in word else float(word)
    except ValueError:
        return np.nan
