"""What past answers say about a policy."""
