"""Label Studio as the loop's Platform: its API, labeling configs and result formats."""
