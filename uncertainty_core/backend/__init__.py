"""What a process shares: the device, loaded models, their queues, and cached results."""
