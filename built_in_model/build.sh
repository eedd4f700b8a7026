#!/usr/bin/env bash
# Rebuilds the built-in model with exobeam's own commands: build.sh DATA WORK. Each command resumes.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
data="$(realpath "$1")"
mkdir -p "$2/kepler"
cd "$2"
ln -sfn "$data" data
ln -sfn "$data/kepler_survey" kepler/survey
for star in "$data"/kepler/*/*; do
  # Kepler-90 stays out, so that its eighth planet remains a fair test.
  [ "${star##*/}" = 011442793 ] || ln -sfn "$star" kepler/
done
cp "$here"/*.yaml .
[ -f survey/answers.csv ] || python data/survey/unpack.py open survey

# What is found in these stars is cut out of them before anything is injected.
for mission in kepler data/k2; do
  found="${mission##*/}_search"
  [ -f "$found/manifest.json" ] || exobeam search --data-dir "$mission" --output-dir "$found"
done
awk -F, '$3 == "nothing found" {print "KIC", $1}' kepler_search/stars.csv > quiet_stars.txt

# The low threshold gives more of what variable stars and noise look like to the search.
[ -f field_search/manifest.json ] || exobeam search --data-dir survey/field --output-dir field_search \
  --set search.min_snr=6 --set search.max_detections=4
python "$here/label_field.py"
[ -f dataset/combined/manifest.json ] || exobeam prepare --config training_set.yaml --output-dir dataset

for survey in kepler data/tess_sector1 data/tglc_survey survey/field; do
  found="${survey##*/}_inverted"
  [ -f "$found/manifest.json" ] || exobeam search --data-dir "$survey" --output-dir "$found" \
    --set light_curves.invert_light_curves=true --set search.min_snr=6 --set search.max_detections=4
done
[ -f inverted/combined/manifest.json ] || exobeam prepare --config inverted_set.yaml --output-dir inverted

sets=(--data dataset/combined --data inverted/combined --data data/records/kepler_dr24_subset --config training_set.yaml)
exobeam train "${sets[@]}" --model-dir model
exobeam cross-validate "${sets[@]}" --model-dir folds --folds 4 --set model.calibrate=false
python "$here/package.py" "$here/../src/exobeam/built_in_model"
