"""Choosing what is computed, how it is shown, and what is exported."""
