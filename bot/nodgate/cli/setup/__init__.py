"""Connecting a bot, pairing people, and keeping the service running."""
