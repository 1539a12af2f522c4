# Needs Python 3.15 and make, and for the tests a C++ compiler. uv is installed into .tools/ unless it is on the PATH.
PYTHON ?= python3
UV ?= $(or $(shell command -v uv),.tools/uv/bin/uv)
BIN := .venv/bin
# The workers fill the cores, so the maths libraries' own threads would only spin.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadgroup --no-loadscope-reorder
QUICK ?= $(addprefix tests/,markov analysis diagnosis reporting settings released \
	detection/test_seasonal.py pipeline/test_life.py notify/test_news.py sources/test_files.py)

export DO_NOT_TRACK := 1

.PHONY: demo dashboard test quick lint benchmarks install install-all

demo: install
	@$(BIN)/markov-rca demo

dashboard: install
	@test -e markov-rca-demo/config.yaml || $(BIN)/markov-rca demo
	$(BIN)/markov-rca dashboard --config markov-rca-demo/config.yaml

test: install-all
	$(BIN)/python -m tests.support.programs
	$(PYTEST) $(ARGS)

quick: install-all
	QUICK_TESTS=1 $(PYTEST) -rfE $(QUICK) $(ARGS)

lint: install-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install-all
	$(UV) sync --quiet --frozen --inexact --all-extras --group peers
	$(BIN)/python -m tests.support.programs
	$(BIN)/python -m benchmarks $(ARGS)

install: | $(UV)
	@$(UV) sync --quiet --frozen --inexact --compile-bytecode --no-dev

install-all: | $(UV)
	@$(UV) sync --quiet --frozen --inexact --compile-bytecode --all-extras

.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv
