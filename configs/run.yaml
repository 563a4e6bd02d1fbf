defaults:
  - dance_sampling: default
  - stage: default
  - disco_sampling: default
  - disco_runtime: default
  - _self_
