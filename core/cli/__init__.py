"""The `fauxlens` command: one thin command per library call."""
