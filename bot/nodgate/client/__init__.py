"""The Python interface, embedded or remote."""
