"""``python -m uncertainty_core``, the same as ``doubtmap``."""

import sys

from uncertainty_core.cli import launch

sys.exit(launch())
