"""Choosing what to look at: a model, an image, a data set, a row or an evaluation."""
