"""The dance model and its sampler."""
