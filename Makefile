VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist=loadgroup --no-loadscope-reorder

.PHONY: demo test test-all lint

# The whole chain on the simulated speaker: a vowel map, then speech to MRI to tongue shapes on it.
demo: .venv/requirements.txt
	$(BIN)/python run.py --config=configs/tongue.py --config.compare.enabled=False --workdir=runs/demo_map
	$(BIN)/python run.py --config=configs/demo.py --config.shapes.tongue_run=runs/demo_map

test: .venv/requirements-dev.txt
	$(PYTEST) -m "not slow"

test-all: .venv/requirements-dev.txt
	$(PYTEST)

lint: .venv/requirements-dev.txt
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# A copy of each installed list marks the environment as up to date.
.venv/requirements-dev.txt: .venv/requirements.txt
# Few of the peers' modules are ever imported.
.venv/requirements-dev.txt: private PIP_FLAGS := --no-compile
.venv/%.txt: %.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) -r $<
	cp $< $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version.split(".")[:2] != "$(VERSION)".split("."))' \
		2>/dev/null || { echo 'Python $(VERSION) is needed. Install it, or name it: make PYTHON=PATH'; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }
