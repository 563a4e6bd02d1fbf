# As `subject`, but the U-Net's own weights stay frozen, which the authors' variant forgets to do.
defaults:
  - paper_subject
trained: [background]
lora_rank: 4
