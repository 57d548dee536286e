"""The `bayesmdp` command. Each command imports what it needs when it runs, so that the others start at once."""

import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from bayesmdp import __version__
from bayesmdp.cli import analyses, choices, problems, records
from bayesmdp.cli.output import warn
from bayesmdp.core.errors import InputError, SamplingError

app = App(
    name="bayesmdp",
    help="From recorded catches to a decision. Start with `bayesmdp demo`.",
    help_format="markdown",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=False),
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    analyses.demo,
    analyses.analyze,
    records.inspect,
    analyses.compare,
    analyses.advise,
    analyses.backtest,
    choices.explain,
    problems.solve,
    records.simulate,
)
for _position, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input, 1 for a fit that cannot be trusted."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(f"Warning: {message}")
        try:
            command, given, extras = app.parse_args(arguments, exit_on_error=False, print_error=False)
            command(*given.args, **given.kwargs, **dict.fromkeys(extras, arguments))
        except (InputError, CycloptsError, SamplingError) as error:
            warn(f"Error: {error}")
            return 1 if isinstance(error, SamplingError) else 2
        except KeyboardInterrupt:
            warn("Interrupted.")
            return 130
        except BrokenPipeError:
            sys.stdout = None  # The reader has gone, as with `| head`, so there is nothing to flush at exit.
            return 141
    return 0
