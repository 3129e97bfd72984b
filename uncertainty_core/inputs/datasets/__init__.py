"""Data sets in any of the usual forms. ``read.read_dataset`` is the one way in."""
