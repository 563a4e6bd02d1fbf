defaults:
  - compact_finetune
steps: 400
batch_size: 2
learning_rate: 5.0e-4
frames: 8
