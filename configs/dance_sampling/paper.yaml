# The paper's guidance, with EDGE's sampler.
steps: 50
early_focus: 1
guidance: 2
guided: [music, beats, keyframes, style, traits]
overlap_frames: 75
clean_up: false
