"""One module for each command or group. Each has an `app`."""
