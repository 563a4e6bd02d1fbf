# Guidance only while the layout is decided, and the inner features reused on every second step.
steps: 10
solver: dpm++
guided_share: 0.4
refresh_every: 2
