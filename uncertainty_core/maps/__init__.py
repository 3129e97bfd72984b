"""Belief, vacuity and dissonance maps."""
