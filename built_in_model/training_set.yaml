# The built-in model's own training set. `make model` copies this beside a link to the data, and to the
# tables that it makes there.
extends: built-in
events: {skip_missing: true, drop_positives_without_transit: true, include_unlabelled: false}
split: {train: 0.85, val: 0.15, test: 0}
injection:
  binary_fraction: 0.4
  binary_kinds: [binary, twin, background, deep]
  stellar_density: [0.1, 30]
  crowding_pixels: 0.4
model: {calibrate: true}
# Real signals and real noise are few, and have what no simulation has thought of.
training:
  class_weights: {KP: 3, CP: 3, EB: 3, INV: 3}
sets:
  kepler: {events: data/tables/dr24_tce.csv, data_dir: kepler}
  sector1: {events: data/tables/toi_archive.csv, data_dir: data/tess_sector1}
  tglc: {events: data/tables/toi_archive.csv, data_dir: data/tglc_survey}
  field: {events: field_events.csv, data_dir: survey/field}
  field_simulated:
    events: field_stars.txt
    data_dir: survey/field
    settings:
      injection: {per_star: 2, period_days: [0.3, 13], depth_ppm: [300, 25000], binary_fraction: 0.25}
  kepler_simulated:
    events: kepler_search/events.csv
    data_dir: kepler
    settings:
      injection: {per_star: 14, period_days: [0.4, 400], depth_ppm: [40, 8000], false_alarms_per_star: 5}
  kepler_quiet_simulated:
    events: quiet_stars.txt
    data_dir: kepler
    settings:
      injection: {per_star: 18, period_days: [0.4, 400], depth_ppm: [40, 8000], false_alarms_per_star: 5}
  sector1_simulated:
    events: data/tables/toi_archive.csv
    data_dir: data/tess_sector1
    settings:
      injection: {per_star: 22, period_days: [0.3, 13], depth_ppm: [300, 25000], false_alarms_per_star: 5}
  tglc_simulated:
    events: data/tables/toi_archive.csv
    data_dir: data/tglc_survey
    settings:
      injection:
        {per_star: 14, period_days: [0.3, 60], depth_ppm: [600, 70000], false_alarms_per_star: 5, binary_kinds: [binary, twin, deep]}
  k2_simulated:
    events: k2_search/events.csv
    data_dir: data/k2
    settings:
      injection: {per_star: 24, period_days: [0.4, 30], depth_ppm: [300, 20000], false_alarms_per_star: 5}
