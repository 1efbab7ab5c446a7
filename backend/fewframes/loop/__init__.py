"""The labelling loop, written against the Platform protocol."""
