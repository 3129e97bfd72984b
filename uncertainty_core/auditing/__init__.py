"""An audit of a classifier on a data set: four questions, each with an answer and pictures."""
