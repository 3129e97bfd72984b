"""What a visitor has chosen and kept, and what of it stands in the link."""
