"""A model (network, calibration and card) and the folder that stores it."""
