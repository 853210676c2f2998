"""The commands. Each module has an `app`: a command with subcommands, or a few related commands."""
