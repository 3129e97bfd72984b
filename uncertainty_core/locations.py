"""Where the app's own files are."""

from pathlib import Path


def app_root() -> Path:
    """The folder that holds ``app.py``, ``pages``, ``assets`` and ``models``.

    That is inside the package when installed from a wheel, and beside it in a checkout.
    """
    package = Path(__file__).resolve().parent
    return package / "_app" if (package / "_app").is_dir() else package.parent
