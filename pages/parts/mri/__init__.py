"""The parts of the MRI review page."""
