"""Scoring sets of dances against real ones."""
