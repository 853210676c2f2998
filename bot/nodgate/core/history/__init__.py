"""The audit log's hashes, and what is left of a request that has aged."""
