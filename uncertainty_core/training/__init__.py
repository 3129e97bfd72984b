"""Making models: train, adapt, wrap and calibrate."""
