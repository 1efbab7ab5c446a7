"""From boxes on single frames to tracks."""
