"""Side-by-side timings, and the textbook code that they and the tests compare with."""
