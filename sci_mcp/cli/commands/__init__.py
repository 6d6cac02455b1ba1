"""One module a command, named after it and exposing `command`."""
