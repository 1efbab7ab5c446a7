"""Which frames deserve a label. Pure array code."""
