"""`python -m bayesmdp`."""

import sys

from bayesmdp.cli import run

sys.exit(run())
