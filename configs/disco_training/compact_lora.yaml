defaults:
  - compact_subject
trained: [background]
lora_rank: 4
