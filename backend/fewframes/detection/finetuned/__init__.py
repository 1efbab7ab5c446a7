"""Detectors whose whole network is trained: Faster R-CNN and Hugging Face models."""
