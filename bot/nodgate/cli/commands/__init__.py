"""The commands. A module has a `group` of subcommands, or a few related commands."""
