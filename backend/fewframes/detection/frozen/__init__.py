"""The default detector: a frozen backbone, cached features and a small trained head."""
