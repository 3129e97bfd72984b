"""What a process shares: the device, loaded models, turns on them, and cached results."""
