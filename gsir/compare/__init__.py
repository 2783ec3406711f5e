"""Tells whether two clouds are samples of one surface, in any pose and units.

Lengths are in radii: a shape's root-mean-square distance from its centre.
"""

TOLERANCE = 0.01  # how far two surfaces may lie apart by default, as remeshing moves them
