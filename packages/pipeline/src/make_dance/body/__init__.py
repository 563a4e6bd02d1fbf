"""The person of a photo as a 3D body, and dances moved onto it."""
