# The authors give 20 epochs, not steps; this is about that on TikTok's 335 videos with 8 GPUs.
defaults:
  - paper_finetune
steps: 100000
batch_size: 2
learning_rate: 1.0e-4
warmup_steps: 10000
frames: 16
