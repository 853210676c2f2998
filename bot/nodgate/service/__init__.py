"""The operations, with a package for each feature."""
