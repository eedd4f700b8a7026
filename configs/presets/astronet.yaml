# Shallue & Vanderburg 2018 (AJ 155, 94), as its public code computes it. Every value of the recipe
# is written out, so that this preset stays the same when a default changes.
events:
  include_unlabelled: false
light_curves:
  products: [kepler-long, k2sff, everest, k2-long, spoc, tess-spoc, qlp, tglc, eleanor, lightkurve, csv]
  quality_mask: none
  tglc_flags: false
  product_flags: false
  correct_crowding: false
  correct_roll: false
  join_files: false
processing:
  gap_width: 0.75
  join_nights: false
  normalize_method: spline
  normalize_args:
    bkspace_min: 0.5
    bkspace_max: 20
    bkspace_num: 20
    penalty_coeff: 1
    max_fits: 5
    outlier_cut: 3
    four_points_as_original: true
  other_events: cut
  mask_events: false
  event_width_factor: 1.5
  max_masked_fraction: null
  upward_outlier_sigma_cut: null
  downward_outlier_sigma_cut: null
views:
  global_view: {bins: 2001, bin_width_factor: null}
  local_view: {bins: 201, bin_width_factor: 0.16, durations: 4}
  odd_even: {enabled: false}
  secondary: {enabled: false}
  centroid: {enabled: false}
  half_period: {enabled: false}
  double_period: {enabled: false}
  single_transits: {enabled: false}
  scatter: false
  scalars: false
  require_transit_data: false
sequences:
  normalize_stddev: false
model:
  architecture: convolutional
  views:
    global_view:
      {filters: [16, 32, 64, 128, 256], convolutions: 2, kernel_size: 5, pool_size: 5, pool_stride: 2}
    local_view:
      {filters: [16, 32], convolutions: 2, kernel_size: 5, pool_size: 7, pool_stride: 2}
  scalars: []
  view_statistics: false
  compress_views: false
  dense_units: [512, 512, 512, 512]
  activation: relu
  dropout: 0
  batch_norm: false
  augmentation: {time_reversal: true, noise: 0}
  average_time_reversal: false
  ensemble_size: 1
# The paper trains for 50 epochs of 12,589 examples at a constant learning rate of 1e-5. This schedule
# reaches the same result in fewer steps, and also suits smaller datasets.
training:
  num_epochs: 25
  batch_size: 64
  optimizer: {name: adam, learning_rate: 3e-4, weight_decay: 0, epsilon: 1e-8, schedule: cosine}
