# The preprocessing and architecture of the built-in model, which reads only what exobeam computes from a
# light curve and an ephemeris. To fine-tune that model, prepare your own labelled events with this preset,
# and then run `train --start-from built-in`.
processing: {recentre: true}
views: {vetting: true}
model:
  views:
    global_view: {filters: [8, 16, 16, 16], max_bins: 401, output_units: 24}
    local_view: {filters: [8, 16, 16], output_units: 24}
  scalars: [
    period_days, duration_days, duration_days/period_days,
    vet_snr, vet_transits, vet_robust_snr, vet_robust_snr/vet_snr, vet_consistency, vet_uniqueness,
    vet_uniqueness/vet_snr, vet_folded_snr, vet_folded_snr/vet_snr, vet_sine, vet_asymmetry, vet_edges,
    vet_odd_even_depth, vet_odd_even_timing, vet_secondary, vet_secondary_sigma, vet_secondary_share,
    vet_secondary_offset, vet_ellipsoidal, vet_v_shape, vet_centroid_pixels, vet_centroid_sigma,
    vet_depth_ppm, vet_impact, vet_radius_ratio, vet_transit_density_solar,
  ]
  view_statistics: true
  scalar_units: 32
  dense_units: [64, 32]
  augmentation: {noise: 0.3, scalar_noise: 0.2}
  ensemble_size: 4
  boosted_trees: {weight: 0.5, rounds: 300, learning_rate: 0.05, feature_fraction: 0.25}
training: {num_epochs: 10}
