"""A saved model applied to users' clouds."""
