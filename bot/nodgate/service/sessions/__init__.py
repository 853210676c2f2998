"""The sessions of coding agents, and whether a person is at their desk."""
