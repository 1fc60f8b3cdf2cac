# make bench ARGS="--backend numba"     flags for `lstmbench run`, or for pytest with `make test`
# make bench EXPERIMENT=full            another experiment
# make bench TORCH="torch==2.11.0 --index-url https://download.pytorch.org/whl/cu126"
#                                       another build of torch, as pip's arguments
# make bench PYTHON=/path/to/python     an environment that you already have; nothing is installed
# make gate BASE=v1.0                   another revision to compare against
# make study WEATHER=seattle-weather.csv  the full study of all four tasks, into STUDY
EXPERIMENT = quick
BASE = main
TEXT = tinyshakespeare
STUDY = runs/study
TORCH = torch -c constraints.txt

ifneq ($(origin PYTHON),command line)
PYTHON = .venv/bin/python
READY = .venv/installed
READY_FOR_DEVELOPMENT = .venv/installed-dev
endif

.PHONY: bench gate study test test-slurm lint gpu-check FORCE

bench: $(READY)
	$(PYTHON) -m lstmbench run $(EXPERIMENT) $(ARGS)

gate: $(READY)
	$(PYTHON) -m lstmbench gate --base "$(BASE)" $(ARGS)

rates = $(addprefix --rate ,$(1))
TRAIN = $(PYTHON) -m lstmbench train $(ARGS)
study: $(READY)
	$(TRAIN) --data "$(or $(WEATHER),$(error WEATHER must name seattle-weather.csv))" --target temp_max \
		--seeds 12 --tuning-seeds 3 $(call rates,0.0003 0.001 0.003 0.01 0.03) --out "$(STUDY)/forecast"
	$(TRAIN) --data "$(TEXT)" --seeds 6 $(call rates,0.0015 0.003 0.006 0.012 0.024) --out "$(STUDY)/text"
	$(TRAIN) --task adding --seeds 8 --tuning-seeds 2 $(call rates,0.001 0.003 0.01 0.03 0.1) --out "$(STUDY)/adding"
	$(TRAIN) --task copy --seeds 6 $(call rates,0.0003 0.001 0.003 0.01 0.03) --out "$(STUDY)/copy"

test: $(READY_FOR_DEVELOPMENT)
	OMP_WAIT_POLICY=passive $(PYTHON) -m pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-slurm: $(READY_FOR_DEVELOPMENT)
	scripts/with_slurm.sh $(PYTHON) -m pytest -m slurm tests/cluster $(ARGS)

# Installs nothing: it takes PYTHON, or else .venv, or else the python3 on the path.
gpu-check:
	$(if $(READY),$(or $(wildcard $(PYTHON)),python3),$(PYTHON)) -m lstmbench.cli.gpu_check

lint: $(READY_FOR_DEVELOPMENT)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -c 'from importlinter.cli import lint_imports_command as lint; lint()'

.venv/bin/python:
	$(firstword $(shell command -v python$(shell cat .python-version)) python3) -m venv .venv

# A build that was asked for replaces the one that is there, and stays when TORCH is left out again.
ifeq ($(origin TORCH),command line)
.venv/torch: FORCE
endif

.venv/torch: constraints.txt | .venv/bin/python
	@if [ -f $@ ] && [ "$$(cat $@)" = "$(TORCH)" ] && [ ! constraints.txt -nt $@ ]; then exit 0; fi; \
	if [ -f $@ ]; then rm $@ && $(PYTHON) -m pip uninstall --yes torch; fi; \
	$(PYTHON) -m pip install $(TORCH) && echo "$(TORCH)" > $@

.venv/installed: pyproject.toml .venv/torch
	$(PYTHON) -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml .venv/torch
	$(PYTHON) -m pip install --editable ".[dev]"
	touch $@ .venv/installed
