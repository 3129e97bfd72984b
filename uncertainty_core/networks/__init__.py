"""Architectures, evidential heads and preprocessing."""
