"""Opinions, uncertainty scores and losses: tensors in, tensors out."""
