"""Entry point for `python -m cgshim`."""

import sys

from cgshim.main import main

sys.exit(main())
