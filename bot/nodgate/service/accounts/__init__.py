"""Agents, tokens, pairing and signing in."""
