"""Exact access to the pictures of a video file."""
