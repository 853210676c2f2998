"""Text and JSON values: masks, diffs, excerpts."""
