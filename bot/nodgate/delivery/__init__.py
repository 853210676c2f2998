"""Drains the outbox into the channels."""
