# Needs only Python 3.11 or later, make and, for the C examples, a C compiler.
PYTHON ?= python3
VENV ?= .venv
UV := $(or $(shell command -v uv),.tools/bin/uv)
INSTALL := $(UV) pip install --quiet --compile-bytecode --constraint constraints.txt
TOOLCHAINS := iree,tvm,triton,cuda
TORCH ?= torch==2.13.0

.PHONY: demo test test-slow lint samples constraints

demo: $(VENV)/.product
	$(VENV)/bin/tuitune demo $(ARGS)

test: $(VENV)/.development
	$(VENV)/bin/pytest -m "not slow" --numprocesses 3 --dist worksteal $(ARGS)

# The real compilers and PyTorch take 3 GB or more, so they get an environment of their own.
test-slow: .venv-toolchains/.toolchains
	.venv-toolchains/bin/pytest -m slow $(ARGS)

lint: $(VENV)/.development
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

samples: $(VENV)/.development
	$(VENV)/bin/python sample_runs/make.py
	$(VENV)/bin/python docs/pictures.py

constraints: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras \
		--group dev --group slow pyproject.toml --output-file constraints.txt

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

$(VENV)/bin/python .venv-toolchains/bin/python: | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@:/bin/python=)

$(VENV)/.product: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) --python $(VENV) --editable .
	$(VENV)/bin/python -m compileall -q tuitune
	@touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) --python $(VENV) --editable . --group dev
	$(VENV)/bin/python -m compileall -q tuitune
	@touch $@

# By pip, whose settings can name a source of PyTorch's small CPU build. Any build will do. It comes first, since
# a CUDA build brings a Triton of its own, which the pinned one then replaces.
.venv-toolchains/.torch: | .venv-toolchains/bin/python
	$(UV) tool run --quiet pip --python .venv-toolchains/bin/python install --quiet --no-compile "$(TORCH)"
	@touch $@

.venv-toolchains/.toolchains: pyproject.toml constraints.txt .venv-toolchains/.torch
	$(INSTALL) --python .venv-toolchains --editable ".[$(TOOLCHAINS)]" --group dev --group slow
	@touch $@
