"""What the server does apart from drawing pages. None of it waits for torch."""
