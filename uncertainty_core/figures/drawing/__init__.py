"""How a figure is drawn: by Matplotlib for files, and by Plotly or as images for the browser."""
