PYTHON ?= python3
BIN := .venv/bin
# One thread for each worker, and glibc keeps the memory that every batch would ask for again.
TEST_ENV := OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=268435456 MALLOC_TRIM_THRESHOLD_=536870912
QUICK := evidence clear preprocessing maps inputs analysis figures bundles review test_api.py test_surface.py

.PHONY: run test quick lint always
.PRECIOUS: .venv/pyvenv.cfg

run: .venv/installed
	$(BIN)/doubtmap $(ARGS)

test: .venv/installed-dev
	$(TEST_ENV) $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
		--no-loadscope-reorder $(ARGS)

quick:
	$(MAKE) test ARGS="-q -m 'not hub' $(addprefix tests/,$(QUICK)) $(ARGS)"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
IDENTITY := -c 'import os, sys; print(sys.version_info[:2], os.path.realpath(sys.base_prefix))' 2>/dev/null
# Any recent .venv will do, unless the user has named a PYTHON.
VENV_SUITS = $(BIN)/python $(IS_RECENT) && { [ "$(origin PYTHON)" = file ] || \
	[ "$$($(PYTHON) $(IDENTITY))" = "$$($(BIN)/python $(IDENTITY))" ]; }

# The file changes, and so all is installed again, only if .venv is made anew.
.venv/pyvenv.cfg: always
	@if $(VENV_SUITS); then exit 0; fi; \
	if ! $(PYTHON) $(IS_RECENT); then \
		found=$$($(PYTHON) --version 2>&1) || found="not found"; \
		echo "Doubtmap needs Python 3.11 or newer, and $(PYTHON) is $$found." \
			"Name one, as in: make run PYTHON=python3.12" >&2; exit 2; \
	fi; \
	if [ -L .venv ] || { [ -e .venv ] && [ ! -f .venv/made-by-make ]; }; then \
		echo ".venv was not made with $(PYTHON), and may be your own." \
			"Remove or rename it, and run make again." >&2; exit 2; \
	fi; \
	echo "Making .venv with $(PYTHON)."; \
	rm -rf .venv && $(PYTHON) -m venv .venv && touch .venv/made-by-make || { rm -rf .venv; exit 2; }

.venv/installed: pyproject.toml requirements.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ .venv/installed
