# More false alarms: what a search with a low threshold finds in the whole light curves turned upside down.
# Here flares become dips, and the wings of real transits do too.
extends: built-in
light_curves: {invert_light_curves: true}
split: {train: 0.85, val: 0.15, test: 0}
sets:
  kepler: {events: kepler_inverted/events.csv, data_dir: kepler}
  sector1: {events: tess_sector1_inverted/events.csv, data_dir: data/tess_sector1}
  tglc: {events: tglc_survey_inverted/events.csv, data_dir: data/tglc_survey}
  field: {events: field_inverted/events.csv, data_dir: survey/field}
