PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: test-lowest serve serve-text test lint docs bench pins

# For instance: make serve ARGS="--port 8080"
serve: .venv/installed
	@exec $(BIN)/classifyd serve $(ARGS)

# With a text encoder, which the first start downloads.
serve-text: export CLASSIFYD_TEXT_ENCODER ?= Xenova/all-MiniLM-L6-v2
serve-text: .venv/installed-text
	@exec $(BIN)/classifyd serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -c "import classifyd.model"  # compiles the kernels once, for all test processes
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The main tests, on the oldest dependencies that pyproject.toml allows.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip compile --quiet --python .venv/lowest --resolution lowest-direct --only-binary :all: \
		--extra postgres --extra s3 pyproject.toml -o .venv/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv/lowest -c .venv/lowest/pins.txt -e ".[dev]"
	.venv/lowest/bin/pytest $(or $(ARGS),tests/api tests/tables tests/cli)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python -m docs.generate

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

pins:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --extra postgres --extra s3 --extra text pyproject.toml -o constraints.txt

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'classifyd needs Python 3.11 or newer: set PYTHON')"
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e ".[$*]"
	@touch $@ .venv/installed
