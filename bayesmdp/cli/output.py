"""Results go to standard output, and all else to standard error."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from bayesmdp.core.display import Block, block_text

# In a site's name, these would be commands to the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST_PROSE = 100


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print sentences, wrapped to the terminal, and tables."""
    width = min(shutil.get_terminal_size((_WIDEST_PROSE, 0)).columns, _WIDEST_PROSE)
    parts = [_wrapped(block, width) if isinstance(block, str) else block_text(block) for block in blocks]
    print(_printable("\n\n".join(parts)))


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def warn(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def _wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.splitlines())


def _printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no infinity or NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
