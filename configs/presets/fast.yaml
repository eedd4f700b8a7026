# A small network that trains in under a minute. It reads the global and local views, of any length.
model:
  views:
    global_view: {filters: [8, 16, 16, 16], max_bins: 201, output_units: 16}
    local_view: {filters: [8, 16, 16], output_units: 16}
  scalars: []
  dense_units: [32]
  dropout: 0.3
  augmentation: {noise: 0.5}
training:
  num_epochs: 20
  batch_size: 32
  save_checkpoints_secs: 2s
evaluation:
  throttle_secs: 0
