"""The adapter for Discord."""
