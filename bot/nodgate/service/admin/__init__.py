"""Opening, reconfiguring, backing up and restoring."""
