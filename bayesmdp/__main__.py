"""`python -m bayesmdp`."""

import sys

from bayesmdp.cli import main

sys.exit(main())
