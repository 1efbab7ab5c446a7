"""Annotated videos in the formats that other tools read."""
