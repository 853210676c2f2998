"""Puts the hook into a coding agent's settings, takes it out, and checks it."""
