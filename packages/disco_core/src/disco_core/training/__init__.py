"""DISCO's training sets and stages."""
