PYTHON ?= python3
BIN := .venv/bin
DEV_PACKAGE := .[dev,postgres]
# Without cached bytecode, each of the tests' many processes would compile torch or Django again.
unexport PYTHONDONTWRITEBYTECODE
# httpcore2 2.19 raises OverflowError on a very large timeout, which fails the download of a model.
ifdef HF_HUB_ETAG_TIMEOUT
export HF_HUB_ETAG_TIMEOUT := $(shell echo $$(($(HF_HUB_ETAG_TIMEOUT) > 600 ? 600 : $(HF_HUB_ETAG_TIMEOUT))))
endif
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# PyTorch's own index has the build for this machine's GPU, or a far smaller one for CPUs. Mirrors often lack it.
define install
	$(BIN)/uv pip install --python .venv --torch-backend auto --editable "$(1)" || { \
		echo "PyTorch's index is optional. Installing from the default package index instead."; \
		$(BIN)/uv pip install --python .venv --editable "$(1)"; }
	touch $@
endef

.PHONY: demo test test-full lint bench

demo: .venv/installed
	$(BIN)/fewframes demo $(ARGS)

test: .venv/installed-dev
	$(MAKE) --jobs 2 lint .venv/programs
	$(PYTEST) -m "not slow"

test-full: test
	tests/install-programs --full
	$(PYTEST) -m slow

bench: .venv/programs
	$(BIN)/python -m benchmarks $(ONLY)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/created: .python-version
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Python 3.15 is required: make PYTHON=python3.15")'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install uv
	touch $@

.venv/installed: .venv/created pyproject.toml
	$(call install,.)

.venv/installed-dev: .venv/created pyproject.toml
	$(call install,$(DEV_PACKAGE))

.venv/programs: .venv/installed-dev tests/install-programs tests/support/environments.py
	tests/install-programs
	touch $@
