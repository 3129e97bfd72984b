"""What a model is for. Each task owns its training, measures, summary and report."""
