"""Train a lesion model from slices and their outlines."""
