"""The conversation with approvers, written once for every chat platform."""
