PYTHON ?= python3
VENV ?= .venv
RESULTS ?= results
DATA ?= ../shared/data
CONFIG ?= default
PART ?= open
JOB ?= deploy/job.yaml
REQUIREMENTS ?= requirements.txt
BIN := $(VENV)/bin
SOURCES := src configs pipelines trainer transforms
# A strict editable install links each file into build/, so it is redone when one comes or goes.
FILES := $(shell find $(SOURCES) -type f ! -path '*/__pycache__/*' ! -path '*.egg-info/*' | sort | cksum | tr -d ' ')
LINKED := build/.installed-$(FILES)
INSTALLED := $(LINKED)-with-kernels
PREPARE = $(BIN)/exobeam prepare --config "$(CONFIG)" --events "$(EVENTS)" \
	--data-dir "$(DATA_DIR)" --output-dir "$(OUT)" $(FLAGS)

MARKS = not long
export UV_COMPILE_BYTECODE ?= 1

.PHONY: run test test-all test-fast test-lowest test-cluster lint bench bench-scale bench-science bench-stars bench-survey bench-limits bench-vetting bench-parameters bench-pixels bench-fine-tuning model local dataflow image vertex job docs install pin

## Simulate a survey, prepare it, train, export, evaluate, score and report.
run: $(INSTALLED)
	$(BIN)/exobeam simulate --stars 1000 --set simulation.quarters=1 --output-dir "$(RESULTS)/survey"
	$(BIN)/exobeam prepare --config fast --events "$(RESULTS)/survey/events.csv" \
		--data-dir "$(RESULTS)/survey" --output-dir "$(RESULTS)/dataset"
	$(BIN)/exobeam train --config fast --data "$(RESULTS)/dataset" \
		--model-dir "$(RESULTS)/model" --overwrite
	$(BIN)/exobeam evaluate --model-dir "$(RESULTS)/model" --data "$(RESULTS)/dataset" --split test
	$(BIN)/exobeam predict --model-dir "$(RESULTS)/model" --data "$(RESULTS)/dataset" --split test \
		--output "$(RESULTS)/scores.csv"
	$(BIN)/exobeam report --data "$(RESULTS)/dataset" --model-dir "$(RESULTS)/model" \
		--candidates "$(RESULTS)/scores.csv" --data-dir "$(RESULTS)/survey" --set report.sheets=5 \
		--output "$(RESULTS)/report.html"
	@echo "The results (simulated data) are in $(RESULTS)/. Open $(RESULTS)/report.html."

## Many tests wait on a server or a process, so three workers keep two cores busy. In their own order, the
## quick files come last, and no worker is left alone with a slow one.
test: $(INSTALLED)
	EXOBEAM_TEST_DATA="$(DATA)" $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -m "$(MARKS)" $(PYTEST_ARGS)

## Those, and the ones that take half of the whole time, such as long trainings and whole surveys.
test-all:
	$(MAKE) test MARKS=

## The tests that need neither TensorFlow, nor a Beam job, nor the real data.
test-fast: $(INSTALLED)
	$(BIN)/pytest -n 2 -m "not slow and not long" tests/base tests/configs tests/transforms $(PYTEST_ARGS)

## All tests, on the lowest versions that pyproject.toml allows. The tests' own tools stay recent.
test-lowest: | $(BIN)/uv
	rm -rf build/lowest && mkdir -p build/lowest
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct pyproject.toml \
		-o build/lowest/product.txt
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --extra dev --constraint build/lowest/product.txt \
		pyproject.toml -o build/lowest/requirements.txt
	$(MAKE) test-all VENV=build/lowest/venv REQUIREMENTS=build/lowest/requirements.txt

## The jobs on a real Flink cluster, and a training on several processes, in a network of their own. Linux only.
test-cluster: $(INSTALLED)
	EXOBEAM_TEST_DATA="$(DATA)" tests/cluster/run $(BIN)/pytest tests/cluster $(PYTEST_ARGS)

lint: $(LINKED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p exobeam
	$(BIN)/mypy benchmarks/*.py built_in_model/*.py deploy/*.py docs/tools/*.py
	$(BIN)/lint-imports --no-cache

## Speed, each figure beside a peer's from the same run. Most of its time goes to the peers.
bench: $(INSTALLED) build/release-2
	$(BIN)/python benchmarks/find_speed.py "$(DATA)" build/release-2
	$(BIN)/python benchmarks/prepare_speed.py "$(DATA)"
	$(BIN)/python benchmarks/reading_speed.py "$(DATA)"
	$(BIN)/python benchmarks/search_speed.py "$(DATA)"
	$(BIN)/python benchmarks/trainer_input.py "$(DATA)"

# Release 2 is the peer of `find`.
build/release-2: | $(INSTALLED)
	mkdir -p $@-source && git archive 0fb671cf71e947d0f42303ef88c743dd4d988811 | tar -x -C $@-source
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $@ --no-deps --compile-bytecode $@-source

## Time and memory at one size and at ten times that.
bench-scale: $(INSTALLED)
	$(BIN)/python benchmarks/scale.py "$(DATA)"

## Simulated signals in the real stars: what the diagnostic views add, and what embeddings do.
bench-science: $(INSTALLED)
	$(BIN)/python benchmarks/diagnostic_views.py "$(DATA)"
	$(BIN)/python benchmarks/embeddings.py "$(DATA)"

## The preset star-classes on the survey's field stars. PART=sealed gives the figure to publish.
bench-stars: $(INSTALLED)
	$(BIN)/python benchmarks/star_classes.py "$(DATA)" $(PART)

## `find` against the survey's answers. PART=sealed gives totals to publish: change nothing because of them.
bench-survey: $(INSTALLED)
	$(BIN)/python benchmarks/survey.py "$(DATA)" $(PART)
	$(if $(filter open,$(PART)),$(BIN)/python benchmarks/survey_simulations.py "$(DATA)")

## Vetting beside LEO-Vetter. That is under the GPL, so it is installed for this alone, into a folder of its own.
bench-vetting: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target build/leo-vetter --no-deps \
		leo-vetter==1.2.0 lmfit asteval uncertainties dill
	PYTHONPATH=build/leo-vetter $(BIN)/python benchmarks/vetting.py "$(DATA)"

## Whether the fit's errors are honest. It takes about ten minutes.
bench-parameters: $(INSTALLED)
	$(BIN)/python benchmarks/parameters.py "$(DATA)"

## Difference images of simulated eclipses in real pixels, and the correction of K2's roll.
bench-pixels: $(INSTALLED)
	$(BIN)/python benchmarks/pixels.py "$(DATA)"

## Set vetting's limits on the survey's open part, and measure each test's cost. It takes about ten minutes.
bench-limits: $(INSTALLED)
	$(BIN)/python benchmarks/vetting_limits.py "$(DATA)"

## Rebuild the built-in model and its card, in about twenty minutes.
model: $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" built_in_model/build.sh "$(DATA)" build/model

bench-fine-tuning: model
	$(BIN)/python benchmarks/fine_tuning.py "$(DATA)"

## Prepare your own data here: make local EVENTS=... DATA_DIR=... OUT=... [CONFIG=...] [FLAGS=...]
local: $(INSTALLED)
	$(PREPARE)

## The same on Dataflow, with gs:// paths and PROJECT=... REGION=... BUCKET=...
dataflow: $(INSTALLED)
	$(PREPARE) --runner DataflowRunner --project "$(PROJECT)" --region "$(REGION)" \
		--temp_location "gs://$(BUCKET)/temp"

## The image for Dataflow, Cloud Run and Vertex AI, with this environment's versions: make image IMAGE=...
image: $(INSTALLED)
	$(BIN)/python deploy/build_image.py "$(IMAGE)" $(PACKAGES)

## Train on Vertex AI, into OUT/model: make vertex PROJECT=... REGION=... IMAGE=... OUT=gs://... FLAGS="--data gs://..."
vertex:
	$(PYTHON) deploy/vertex_job.py --project "$(PROJECT)" --region "$(REGION)" --image "$(IMAGE)" --output "$(OUT)" $(FLAGS)

## The batch job: make job JOB=deploy/job.yaml
job: $(INSTALLED)
	$(BIN)/exobeam run --config "$(JOB)" $(FLAGS)

## Rewrite the manual's two generated pages, from the settings' types and from the docstrings.
docs: $(INSTALLED)
	$(BIN)/python docs/tools/generate_settings.py > docs/reference/settings.md
	$(BIN)/python docs/tools/generate_python_api.py > docs/reference/python-api.md

install: $(INSTALLED)

$(INSTALLED): $(LINKED)
	$(BIN)/python -P tests/support/compile_kernels.py
	touch $@

# Linking anew also clears numba's cache, which misses a change to a kernel called from another file.
$(LINKED): $(VENV)/.requirements pyproject.toml setup.py $(wildcard transforms/numerics/*.py)
	rm -rf build/.installed-* build/__editable__*
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --reinstall --editable . \
		--config-settings editable_mode=strict
	$(BIN)/python -m compileall -q build/__editable__*
	touch $@

$(VENV)/.requirements: $(REQUIREMENTS) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r $(REQUIREMENTS)
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "uv==0.13.15"

## Rewrite the pinned versions from the ranges in pyproject.toml. h5py is left free, because TensorFlow
## demands different versions of it on different Pythons.
pin: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate --no-emit-package h5py \
		--custom-compile-command "make pin" pyproject.toml -o requirements.txt
