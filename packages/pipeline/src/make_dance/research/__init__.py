"""DISCO's training sets and scores, from media files."""
