"""The Motion type, its skeleton, its clean-up and its files."""
