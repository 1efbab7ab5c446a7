"""The ML backend that Label Studio calls."""
