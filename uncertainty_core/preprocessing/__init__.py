"""From an image as it was read to what one network expects."""
