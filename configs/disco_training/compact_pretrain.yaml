# There is no pretrained U-Net to preserve, so nothing is frozen.
defaults:
  - compact_finetune
steps: 400
decay_share: 0.3
pose: false
reference: target
background: hole
dropout: 0
