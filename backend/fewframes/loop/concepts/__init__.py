"""One round of the concept loop."""
