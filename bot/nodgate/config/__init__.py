"""From a TOML file to settings."""
