# Tuning to one person. The length is that of the authors' iteration flag.
defaults:
  - paper_finetune
steps: 500
checkpoint_steps: 100
learning_rate: 1.0e-3
warmup_steps: 50
trained: ['^unet.*attn2', background]
reference: any
least_crop: 0.5
dropout: 0
