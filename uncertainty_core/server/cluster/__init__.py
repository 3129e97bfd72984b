"""The same jobs on a Ray cluster. Only ``connect`` may be imported without the ``ray`` extra."""
