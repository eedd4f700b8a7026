# A small network on AstroNet's two views, of any length: it trains in under a minute.
model:
  views:
    global_view: {filters: [8, 16, 16, 16], max_bins: 201, output_units: 16}
    local_view: {filters: [8, 16, 16], output_units: 16}
  scalars: []
  dense_units: [32]
training:
  num_epochs: 60
  batch_size: 32
  save_checkpoints_secs: 2s
evaluation:
  throttle_secs: 0
