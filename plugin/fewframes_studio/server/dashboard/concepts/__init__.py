"""The pages of a concept project."""
