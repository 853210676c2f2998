"""Where people are asked and told."""
