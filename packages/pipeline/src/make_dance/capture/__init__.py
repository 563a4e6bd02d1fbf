"""A dance copied from a video."""
