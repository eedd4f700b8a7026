# Classifies whole light curves by the labels in a table of stars. Use it for `sequences` and for `train`.
sequences: {variability: true}
task: {type: multiclass}
model:
  views:
    spectrum_view: {filters: [8, 16, 16, 16], output_units: 24}
    fold_view+double_fold_view: {filters: [8, 16], output_units: 16}
  scalars: [
    peak1_per_day, peak2_per_day, peak3_per_day, peak4_per_day, peak1_ppm, peak1_ppm/spectrum_noise_ppm,
    peak2_ppm/peak1_ppm, peak3_ppm/peak1_ppm, peak4_ppm/peak1_ppm, peak2_per_day/peak1_per_day,
    half_harmonic, second_harmonic, third_harmonic, fourth_harmonic,
    rest_scatter, rest_peak, rest_per_day, rest_snr, rest_fast_per_day, rest_fast_snr,
    band1_snr, band2_snr, band3_snr, band4_snr, band5_snr, band6_snr,
    flux_scatter_ppm/noise_ppm, flux_skewness, flux_kurtosis, flux_dips_over_peaks, flux_deepest_sigma,
    fast_scatter_ppm/noise_ppm, fast_skewness, fast_kurtosis, fast_dips_over_peaks, fast_deepest_sigma,
    noise_ppm, spectrum_noise_ppm/noise_ppm, cadence_minutes,
  ]
  scalar_units: 48
  dense_units: [64]
  dropout: 0.3
  # A spectrum cannot be reversed, and a pulsator rises faster than it falls.
  augmentation: {time_reversal: false, noise: 0.3, scalar_noise: 0.3}
  average_time_reversal: false
  ensemble_size: 2
  boosted_trees: {weight: 0.6, rounds: 100, leaves: 8, repeats: 3}
  equal_priors: true
training: {num_epochs: 15}
evaluation: {slice_by: [noise_ppm, peak1_ppm]}
