"""Where the dance happens: the camera, the framing and the background."""
