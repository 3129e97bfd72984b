"""Figures: what they say, how they are drawn, and how they are stored."""
