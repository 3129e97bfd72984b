"""Can a model's uncertainty be trusted? CLEAR's experiments, for any model."""
