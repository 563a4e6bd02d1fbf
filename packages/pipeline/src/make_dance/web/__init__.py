"""The studio: a page on this computer for making videos. It needs the `web` extra."""
