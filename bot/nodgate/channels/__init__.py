"""The channels that carry cards and notices to people."""
