# Human attribute pre-training, for 32 GPUs: a picture is rebuilt from its own person and background.
defaults:
  - paper_finetune
steps: 25000
batch_size: 64
learning_rate: 1.0e-3
warmup_steps: 2500
pose: false
trained: ['^unet.*transformer_blocks', background]
reference: target
least_crop: 0.5
dropout: 0
