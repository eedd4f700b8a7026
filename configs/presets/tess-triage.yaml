# A model for the triage set of Yu et al. 2019. It tells planet candidates and eclipsing binaries from junk.
# The scalars `Sectors` and `camera` tie it to TESS sectors 1 to 5, so remove them for other data.
labels: {feature: Disposition, positive: [PC, EB], negative: [J, O, IS, V]}
task: {learn_labels_apart: true}
views:
  global_view: {bins: 201}
  local_view: {bins: 61, durations: 2}
model:
  views:
    global_view: {filters: [8, 16, 32, 32], output_units: 32}
    local_view: {filters: [16, 32], output_units: 32}
  scalars: [Period, Duration, SN, Transit_Depth, Duration/Period, Transit_Depth/SN, Sectors, camera]
  view_statistics: true
  transit_fits: true
  augmentation: {noise: 0.3, scalar_noise: 0.3}
  ensemble_size: 5
  boosted_trees: {weight: 0.6, repeats: 3}
  randomised_trees: {share: 0.35}
training: {num_epochs: 20, batch_size: 128}
