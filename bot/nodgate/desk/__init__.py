"""The operations that every door calls, one module for each feature."""
