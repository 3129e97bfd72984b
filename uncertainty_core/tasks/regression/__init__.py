"""Evidential regression on tables and images, under the same CLEAR as the classifiers."""
