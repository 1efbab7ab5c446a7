"""Tagging shots with concepts: features, classifiers, sampling and verdicts."""
