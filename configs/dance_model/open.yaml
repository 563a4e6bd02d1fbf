# Trained on the CC BY motions alone: it never reads the music folder.
defaults:
  - compact
music_width: 0
