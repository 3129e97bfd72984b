"""Post-hoc methods, all on the same weights. A new one is a file and a line in ``registry``."""
