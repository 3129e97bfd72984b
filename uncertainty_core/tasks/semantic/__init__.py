"""Semantic segmentation: a class for every pixel, with CLEAR at every position."""
