# For 8 GPUs. The authors ask for a crop of 90-100%, which on portrait frames always falls back to the centre square.
steps: 70000
batch_size: 32
learning_rate: 2.0e-4
weight_decay: 1.0e-3
warmup_steps: 7000
decay_share: 0.9
largest_gradient_norm: null
dropout: 0.05
precision: 16-mixed
gradient_checkpointing: true
loader_workers: 4
