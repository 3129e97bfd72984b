"""Pictures, volumes and data sets: bytes in, arrays out."""
