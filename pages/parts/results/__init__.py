"""Results on the page: maps, charts, tables and scores."""
