"""Doubtmap: see where an image classifier is unsure, and why.

The names in ``__all__`` are the public interface. Every submodule is private and may change.
"""

import lazy_loader

# Each name of __init__.pyi is imported on first use, so reading a file does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
