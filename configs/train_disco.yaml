defaults:
  - disco_model: paper
  - disco_data: paper
  - disco_training: paper_finetune
  - optional disco_ablation: null
  - _self_
