"""An agent's documents and their snapshots."""
