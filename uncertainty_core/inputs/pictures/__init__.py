"""Picture files, decoded to samples."""
