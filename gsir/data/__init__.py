"""Data sets: where they come from, how they are stored, and the views drawn from them."""
