"""Where the app's own files are."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def app_root() -> Path:
    """The folder that holds ``app.py``, ``pages``, ``assets``, ``docs`` and ``models``.

    That is inside the package when installed from a wheel, and beside it in a checkout.
    """
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parent


def cache_folder() -> Path:
    """For what can be made or fetched again: public data sets, and an evaluation's checkpoints."""
    return Path(os.environ.get("DOUBTMAP_CACHE") or user_cache_path("doubtmap"))
