"""One opinion about a whole image."""
