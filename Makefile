# Each target sets up what it needs in .venv, from the hashed pins in requirements/.

# The first of these that is new enough; or name one, as in `make demo PYTHON=python3.12`.
PYTHON ?= python3 python3.13 python3.12 python3.11
# Many tests wait for a server, so three processes keep two cores busy. A file's tests share their servers.
PYTEST_ARGS ?= --numprocesses 3 --dist loadfile --no-loadscope-reorder

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header \
	--no-annotate $(PINS_ARGS)

.PHONY: demo test test-slow test-all lint docs guides pins
.NOTPARALLEL:

demo: .venv/has-runtime .venv/has-project
	$(BIN)/sluicegate demo

# tests/support/tiers.py says which tests are slow.
test: TIER := -m 'not slow'
test-slow: TIER := -m slow
test test-slow test-all: .venv/has-dev .venv/has-project .venv/compiled
	PATH="$(CURDIR)/$(BIN):$$PATH" PYTHONDONTWRITEBYTECODE= $(BIN)/pytest $(TIER) $(PYTEST_ARGS)

lint: .venv/has-dev .venv/has-project
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-dev .venv/has-project
	$(BIN)/python -m docs.generate

guides: .venv/has-dev .venv/has-project
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m tests.examples.guides

# Keeps the versions already pinned, unless given PINS_ARGS=--upgrade. The files agree on every version.
pins: .venv/has-uv
	$(COMPILE) pyproject.toml requirements/build.in requirements/dev.in --all-extras \
		--constraint requirements/constraints.in --override requirements/overrides.in -o requirements/dev.txt
	$(COMPILE) pyproject.toml --constraint requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) requirements/build.in --constraint requirements/dev.txt -o requirements/build.txt
	$(COMPILE) requirements/uv.in -o requirements/uv.txt

.venv/created:
	@for python in $(PYTHON); do \
		if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
			"$$python" -m venv .venv && touch $@; exit; \
		fi; \
	done; \
	echo "sluicegate needs Python 3.11 or newer (tried: $(PYTHON)). Name one with PYTHON=/path/to/python." >&2; \
	exit 1

# The demo imports little of what it installs, and compiling the rest would be most of its wait.
# That works only where Python may keep what it compiles on import.
.venv/has-runtime: PIP += $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile)

# pip would compile on one core. A few packages hold files that aren't meant to compile.
.venv/has-dev: PIP += --no-compile
.venv/compiled: .venv/has-dev
	@$(BIN)/python -W ignore -m compileall -qq -j0 .venv/lib || true
	@touch $@

.venv/has-%: requirements/%.txt .venv/created
	@echo "Installing $< into .venv"
	@$(PIP) --require-hashes --no-deps --requirement $<
	@touch $@

# No build isolation, which would fetch an unpinned build backend.
.venv/has-project: pyproject.toml .venv/has-build
	@$(PIP) --no-deps --no-build-isolation --editable .
	@touch $@
