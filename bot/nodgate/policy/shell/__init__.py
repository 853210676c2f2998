"""Reads a shell line: which programs it starts, with which options, on which files."""
