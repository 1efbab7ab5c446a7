"""The pages of a box project."""
