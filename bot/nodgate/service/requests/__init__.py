"""A request from submission to outcome."""
