"""Keypoints and a matte from a picture."""
