"""Named sets of parameter overrides, and the command that runs one."""
