"""The audit log, its figures, and what is dropped or masked with age."""
