# Every target sets up what it needs in .venv. The recipes use no POSIX tool, so they run on Windows too.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
RUN := "$(BIN)/python" -m
TOUCH := "$(BIN)/python" -c "import pathlib, sys; pathlib.Path(sys.argv[1]).touch()"
# On Linux, torch's default build brings several gigabytes of CUDA that evobot does not use. To avoid that, set
# PIP_EXTRA_INDEX_URL to PyTorch's CPU index.
INSTALL := $(RUN) pip install --quiet --quiet

.PHONY: demo test lint bounds conformance lowest docs models benchmark

demo: .venv/.plain
	$(RUN) evobot train arena --out runs/demo --force
	$(RUN) evobot export runs/demo runs/demo/arena.pt2 --force

test: .venv/.dev
	$(RUN) pytest

lint: .venv/.dev
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	"$(BIN)/lint-imports"

# The simulator's tests again, with every index checked.
bounds: export NUMBA_BOUNDSCHECK := 1
bounds: export NUMBA_CACHE_DIR := $(CURDIR)/.venv/bounds
bounds: .venv/.dev
	$(RUN) pytest -W error::pytest.PytestUnraisableExceptionWarning tests/sim/physics tests/sim/crowd tests/sim/planning tests/sim/sensors tests/sim/drives tests/sim/metrics tests/sim/runner tests/sim/test_rules.py tests/sim/test_multi_robot_tasks.py tests/controllers/test_rays_controller.py tests/config/test_fuzzed_worlds.py

# Checks against big outside programs: MuJoCo, RVO2, onnxruntime, Node.js 26, MicroPython, Chromium, and Debian's
# arduino-core-avr, gcc-avr and simavr.
conformance: .venv/.dev .venv/onnxruntime/.installed
	$(INSTALL) "mujoco>=3.3" "playwright>=1.50"
	$(INSTALL) --no-deps "pyrvo>=0.4.3"
	$(RUN) pytest conformance --dist load -rP --show-capture stdout

# The tests again, in an environment with every direct dependency at its lower bound.
lowest: .venv/.plain
	$(INSTALL) uv
	$(RUN) uv venv --clear .venv/lowest
	$(RUN) uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable . --requirements pyproject.toml --all-extras
	"$(subst .venv,.venv/lowest,$(BIN))/python" -m pytest

docs: .venv/.dev
	$(RUN) evobot schema > evobot/config/schema.json
	"$(BIN)/python" docs/generate.py --pictures

models: .venv/.plain
	"$(BIN)/python" benchmarks/rebuild_models.py

benchmark: .venv/.dev
	"$(BIN)/python" benchmarks/run.py

# onnxruntime has no build for Python 3.15.
.venv/onnxruntime/.installed: | .venv/.plain
	$(INSTALL) uv
	$(RUN) uv venv --quiet --clear --no-project --python 3.14 .venv/onnxruntime
	$(RUN) uv pip install --quiet --python .venv/onnxruntime onnxruntime
	$(TOUCH) $@

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.plain: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) --editable .
	$(TOUCH) $@

# The latest PettingZoo runs on Python 3.15, though it declares otherwise; see pyproject.toml.
.venv/.dev: .venv/.plain
	$(INSTALL) --editable ".[dev]"
	$(INSTALL) --upgrade --no-deps --ignore-requires-python "pettingzoo!=1.27.0"
	$(TOUCH) $@
