# A model that has seen only drawn figures must change throughout to show a real person.
defaults:
  - compact_finetune
steps: 600
learning_rate: 1.5e-3
decay_share: 0.8
reference: any
