"""The detector `ml-backend`: another Label Studio ML backend, by URL."""
