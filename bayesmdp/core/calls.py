"""Priors and rules as users type them, such as `Beta(20, 2)`. The text is parsed, and never run."""

import ast
from typing import Any

from bayesmdp.core.errors import InputError


def parsed_call(text: str, example: str = "Name(0.3)") -> tuple[str, list[Any], dict[str, Any]]:
    """The name, plain values and named values in `text`. A bare name is a call with none."""
    try:
        call = ast.parse(" ".join(text.split()), mode="eval").body
        if not isinstance(call, ast.Call):
            call = ast.Call(call, [], [])
        if not isinstance(call.func, ast.Name | ast.Attribute):
            raise ValueError
        name = call.func.id if isinstance(call.func, ast.Name) else call.func.attr
        values = [ast.literal_eval(value) for value in call.args]
        return name, values, {str(named.arg): ast.literal_eval(named.value) for named in call.keywords}
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        raise InputError(f"{text[:200]!r} is not a name with plain numbers, such as {example!r}.") from None
