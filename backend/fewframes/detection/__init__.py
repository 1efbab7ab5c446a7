"""The Detector protocol and the detectors."""
