"""Drawing: Matplotlib for files, Plotly for the screen, both from the same panels."""
