"""Data sets in any of the usual forms. ``read.read_dataset`` reads them all."""
