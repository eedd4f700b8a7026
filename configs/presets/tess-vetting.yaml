# A model for the vetting set of Yu et al. 2019. It tells planet candidates from everything else. With under
# 400 candidates to learn from, trees do better than networks, so they get most of the weight.
extends: tess-triage
labels: {positive: [PC], negative: [EB, J, O, IS, V]}
model:
  views:
    global_view: {filters: [8, 16, 32, 32], output_units: 32}
    local_view: {filters: [16, 32], output_units: 32}
    secondary_view: {filters: [16, 32], output_units: 32}
  scalars:
    [Period, Duration, SN, Transit_Depth, Duration/Period, Sectors, camera, Qingress, Tmag, depth_change]
  augmentation: {noise: 0.5, scalar_noise: 0.15}
  boosted_trees: {weight: 0.8, repeats: 3}
  randomised_trees: {share: 0.5}
training:
  num_epochs: 14
  label_sampling: {J: 0.25, EB: 0.6}
