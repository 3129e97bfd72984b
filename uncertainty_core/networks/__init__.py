"""Our own networks and heads, and how any network's layers and outputs are read."""
