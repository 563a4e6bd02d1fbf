"""DISCO's side of the project: finding a person in a picture, and OpenPose keypoints."""
