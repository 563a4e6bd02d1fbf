"""Photos, songs and videos, in and out."""
