"""The production loop with a simulated annotator."""
