# No guidance in the last steps, and the inner features reused on every second one.
steps: 8
solver: dpm++
late_focus: 2
guided_share: 0.75
refresh_every: 2
