"""How a figure and its numbers are written to files, and read again."""
