"""One training loop, and the tasks given to it."""
