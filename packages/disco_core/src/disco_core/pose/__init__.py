"""OpenPose keypoints: their order, JSON and drawing."""
