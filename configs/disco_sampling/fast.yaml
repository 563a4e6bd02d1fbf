# The inner features are reused on every second step. Leaving out guidance as well would soften the picture.
steps: 8
solver: dpm++
late_focus: 2
refresh_every: 2
