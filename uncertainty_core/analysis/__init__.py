"""What can be asked of a model: explanations, scores and measurements."""
