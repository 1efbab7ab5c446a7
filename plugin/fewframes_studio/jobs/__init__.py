"""Running rounds in the background: as RQ jobs, or in one local process."""
