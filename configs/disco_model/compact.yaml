# It trains on one CPU core.
base: null
size: 128
unet:
  block_out_channels: [64, 96]
  down_block_types: [DownBlock2D, CrossAttnDownBlock2D]
  up_block_types: [CrossAttnUpBlock2D, UpBlock2D]
  layers_per_block: 1
  norm_num_groups: 8
  attention_head_dim: 3
  cross_attention_dim: 64
  use_linear_projection: true
  resnet_time_scale_shift: scale_shift
pose_embedding_channels: [8, 16, 32, 64]
# A small network's errors in predicting the noise would be magnified fifteen times in the first steps.
scheduler: {prediction_type: v_prediction}
