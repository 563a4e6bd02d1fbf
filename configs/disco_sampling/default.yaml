# A second-order solver reaches the same picture in fewer steps.
steps: 16
solver: dpm++
