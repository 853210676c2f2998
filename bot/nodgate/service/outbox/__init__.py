"""The cards and notices that are still to be sent, and those that were."""
