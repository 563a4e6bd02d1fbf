defaults:
  - dance_sampling: default
  - stage: default
  - _self_
