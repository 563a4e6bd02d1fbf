# A second-order solver reaches the same picture in fewer steps. Evenly spaced, they would leave it soft.
steps: 12
solver: dpm++
late_focus: 2
