"""Pictures and data sets: bytes in, arrays out."""
