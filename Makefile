# `make demo` and `make test` set up all they need, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP ?= $(BIN)/python -m pip
# Neighbouring tests share kernels, which two workers would both compile, so each worker takes a long
# run of tests. With a GPU, those that fill its memory must stay in one group instead.
DIST ?= $(if $(shell nvidia-smi --list-gpus 2>/dev/null | grep '^GPU'),loadgroup,worksteal)
# The tests start hundreds of interpreters, and each would compile our modules again.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist $(DIST)

# CUDA 13 needs driver 580 and compute capability 7.5. With no GPU, either version will do.
CUDA ?= $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F', ' '$$1 + 0 > 0 && ($$1 + 0 < 580 || $$2 + 0 < 7.5) { old = 1 } END { print old ? 12 : 13 }')

C_SOURCES := $(shell find csrc -name '*.[ch]')

.PHONY: demo test test-slow docs test-docs sanitized test-sanitized test-wheel lint benchmark clean

demo: $(VENV)/gpukern.stamp
	$(BIN)/gpukern demo

test: $(VENV)/gpukern.stamp $(VENV)/test.stamp
	$(PYTEST) -m "not manual and not slow"

test-slow: $(VENV)/gpukern.stamp $(VENV)/test.stamp
	$(PYTEST) -m slow

# The manual as a site, which starts at build/site/index.html. Any warning fails it.
docs: $(VENV)/gpukern.stamp $(VENV)/docs.stamp
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs \
		--doctree-dir build/doctrees . build/site

# The examples in the manual and the docstrings, and the notebooks.
test-docs: $(VENV)/gpukern.stamp $(VENV)/test.stamp
	$(PYTEST) -m manual tests/test_docs.py tests/notebook/test_notebooks.py

# The package with its extension built under ASan and UBSan. Its other files are links, so that
# kernels come from the same compile cache.
SANITIZED := $(CURDIR)/build/sanitized
sanitized: $(VENV)/gpukern.stamp $(VENV)/dev.stamp
	GPUKERN_SANITIZE=1 $(BIN)/python setup.py --quiet build_ext \
		--build-temp $(SANITIZED)/objects --build-lib $(SANITIZED)
	@ln -sfn $(filter-out %.so %/__pycache__,$(wildcard $(CURDIR)/gpukern/*)) $(SANITIZED)/gpukern

# Under ASan, NVRTC cannot find its own second library.
NVRTC_FOLDER = $(dir $(shell $(BIN)/gpukern info | sed -n 's/^NVRTC *[0-9.]* *//p'))
# These make it quicker. For full stacks of where memory was allocated and freed, pass ASAN=.
ASAN ?= malloc_context_size=2 quarantine_size_mb=32
test-sanitized: sanitized $(VENV)/test.stamp
	PYTHONPATH=$(SANITIZED) PYTHONMALLOC=malloc LD_LIBRARY_PATH="$(NVRTC_FOLDER):$$LD_LIBRARY_PATH" \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS='detect_leaks=0 allocator_may_return_null=1 protect_shadow_gap=0 $(ASAN)' \
		$(PYTEST) $$(grep -v '^#' .ci/not-sanitized)

test-wheel: $(VENV)/gpukern.stamp $(VENV)/dev.stamp
	BIN=$(BIN) CUDA=$(CUDA) .ci/wheel

lint: $(VENV)/gpukern.stamp $(VENV)/test.stamp $(VENV)/dev.stamp
	BIN=$(BIN) .ci/lint

benchmark: $(VENV)/gpukern.stamp $(VENV)/test.stamp
	$(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) build dist *.egg-info gpukern/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/gpukern.stamp: pyproject.toml setup.py $(C_SOURCES) | $(BIN)/python
	$(PIP) install --quiet --editable '.[cu$(CUDA)]'
	touch $@

# Installs an extra's packages without building gpukern again.
$(VENV)/%.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	print(*project['optional-dependencies']['$*'], sep='\n')" > $(VENV)/$*.txt
	$(PIP) install --quiet --requirement $(VENV)/$*.txt
	touch $@
