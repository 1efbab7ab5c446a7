"""The engine: video, detectors, frame selection, tracks and the labelling loop."""
