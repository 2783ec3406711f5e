"""Geometric sampling invariant representations of point clouds, learnt without labels."""
