"""Scores for features, part labels and upsampled clouds."""
