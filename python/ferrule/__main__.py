"""Makes `python -m ferrule` the `ferrule` command."""

import sys

from ferrule.cli import main

sys.exit(main())
