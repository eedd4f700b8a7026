# Predicts the next flux value of the whole light curves that `exobeam sequences` writes.
task: {type: sequence}
model: {architecture: wavenet, views: {}, scalars: []}
training:
  num_steps: 1500
  batch_size: 16
  optimizer: {learning_rate: 5e-3, weight_decay: 0.01, clip_norm: 1}
evaluation: {batch_size: 2}
