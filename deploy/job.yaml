# A nightly job: fetch the TOIs and any new sectors, train on those with a verdict, and score all.
# Relative paths count from the folder that the command runs in.
job:
  output_dir: results/toi
  stages: [download, validate, prepare, train, evaluate, predict, report]
  tables: [toi]
  download_every_secs: 1d
  gate: {metric: average_precision, split: val, min_gain: 0, threshold: 0.8}
events:
  skip_missing: true
