# A model for AstroNet's Kepler DR24 records. It reads only the global and local views and the ephemeris,
# so it can also score new candidates from their FITS files, which are prepared exactly as AstroNet does.
extends: astronet
events: {include_unlabelled: true}
task: {learn_labels_apart: true}
model:
  views:
    global_view: {filters: [8, 16, 16, 32, 32], max_bins: 667, output_units: 32}
    local_view: {filters: [16, 32, 32], output_units: 32}
  scalars: [period_days, duration_days, duration_days/period_days]
  view_statistics: true
  compress_views: true
  dense_units: [128, 64]
  activation: silu
  dropout: 0.15
  augmentation: {noise: 0.3, scalar_noise: 0.2}
  average_time_reversal: true
  ensemble_size: 5
  boosted_trees: {weight: 0.4, rounds: 250}
training:
  num_epochs: 40
  batch_size: 64
  optimizer: {name: adamw, learning_rate: 3e-3, weight_decay: 0.05, epsilon: 1e-7}
