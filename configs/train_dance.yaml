defaults:
  - dance_model: compact
  - dance_training: compact
  - _self_
