"""Results go to standard output, and all else to standard error."""

import json
import math
import os
import re
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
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


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print_blocks(result._blocks())


def repeating_command(arguments: Sequence[str], seed: int, out: Path) -> str:
    """The command line with its seed. A report is handed on, so it has files' names without their folders."""

    def bare(argument: str) -> str:
        option, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
        if not equals:
            option, value = "", argument
        is_path = os.path.exists(value) or Path(value) in (out, out.parent)  # noqa: PTH110
        return f"{option}{equals}{Path(value).name or value}" if is_path else argument

    seeded = any(argument.partition("=")[0] == "--seed" for argument in arguments)
    return shlex.join(["bayesmdp", *map(bare, arguments), *([] if seeded else ["--seed", str(seed)])])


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
