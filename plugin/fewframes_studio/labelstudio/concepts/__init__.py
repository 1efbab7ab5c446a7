"""The concept loop's platform for Label Studio."""
