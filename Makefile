# `make demo` and `make test` set up all they need, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# CUDA 13 needs driver 580 and compute capability 7.5. With no GPU, either version will do.
CUDA ?= $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F', ' '$$1 + 0 > 0 && ($$1 + 0 < 580 || $$2 + 0 < 7.5) { old = 1 } END { print old ? 12 : 13 }')

C_SOURCES := $(shell find csrc -name '*.[ch]')

.PHONY: demo test test-sanitized lint benchmark clean

demo: $(VENV)/gpukern.stamp
	$(BIN)/gpukern demo

test: $(VENV)/test.stamp
	$(BIN)/pytest -n auto --maxprocesses 8

# The suite again, with the extension built under ASan and UBSan. The package's other files are
# links, so that kernels come from the same compile cache. Under ASan, NVRTC cannot find its own
# second library.
NVRTC_FOLDER = $(dir $(shell $(BIN)/gpukern info | sed -n 's/^NVRTC *[0-9.]* *//p'))
SANITIZED := $(CURDIR)/build/sanitized
test-sanitized: $(VENV)/test.stamp $(VENV)/dev.stamp
	GPUKERN_SANITIZE=1 $(BIN)/python setup.py --quiet build_ext \
		--build-temp $(SANITIZED)/objects --build-lib $(SANITIZED)
	ln -sfn $(CURDIR)/gpukern/*.py $(CURDIR)/gpukern/ode $(SANITIZED)/gpukern
	PYTHONPATH=$(SANITIZED) PYTHONMALLOC=malloc LD_LIBRARY_PATH="$(NVRTC_FOLDER):$$LD_LIBRARY_PATH" \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:protect_shadow_gap=0 \
		$(BIN)/pytest -n auto --maxprocesses 8

lint: $(VENV)/dev.stamp
	BIN=$(BIN) .ci/lint

benchmark: $(VENV)/test.stamp
	$(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) build dist *.egg-info gpukern/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/gpukern.stamp: pyproject.toml setup.py $(C_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[cu$(CUDA)]'
	touch $@

# Installs an extra's packages without building gpukern again.
$(VENV)/%.stamp: pyproject.toml | $(VENV)/gpukern.stamp
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	print(*project['optional-dependencies']['$*'], sep='\n')" > $(VENV)/$*.txt
	$(BIN)/python -m pip install --quiet --requirement $(VENV)/$*.txt
	touch $@
