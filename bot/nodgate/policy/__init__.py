"""What the configured policy says about a call."""
