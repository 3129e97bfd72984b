"""What a figure says: its words, panels and charts, with no size, theme or drawing library."""
