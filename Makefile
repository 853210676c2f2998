PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
# Where it is set, every process that a test starts compiles its imports anew.
unexport PYTHONDONTWRITEBYTECODE
NEEDS_MORE := browser or frameworks or node or platforms or postgres or programs

.PHONY: demo test test-extended test-hosts lint bench attention faults fuzz pins

demo: .venv/base
	@$(BIN)/nodgate demo

test: .venv/dev
	$(BIN)/pytest -q -rfEs -n 4 -m "not ($(NEEDS_MORE))"

# Needs Chromium, Firefox, nginx, Node.js, PostgreSQL, git, jq and ripgrep. .ci/run shows how to get them.
test-extended: .venv/extended
	$(BIN)/pytest -q -rfEs -n 2 --no-skips -m "$(NEEDS_MORE)"

# Needs Linux, root, Node.js, bubblewrap and PowerShell. The coding agents get no network but loopback.
test-hosts: .venv/dev
	npm install --prefix tests/hosts --no-package-lock --ignore-scripts --no-audit --no-fund
	unshare --net sh -c 'ip link set lo up && $(BIN)/pytest -q -rfEs -n 2 --no-skips tests/hosts'

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/bench
	$(BIN)/python -m benchmarks $(ONLY)

# Cards per 100 calls on a folder of hook logs: make attention LOGS=folder WITH="--cards cards.jsonl"
attention: .venv/base
	$(BIN)/python -m benchmarks.attention "$(or $(LOGS),$(error Name a folder: make attention LOGS=folder))" $(WITH)

# 200 kills and 100,000 requests. For less: make faults WITH="--seed 2 --requests 5000 --kills 10 --others 2"
faults: .venv/dev
	PYTHONPATH=tests $(BIN)/python -m faults $(WITH)

FUZZ_SECONDS ?= 60
fuzz: .venv/fuzz
	PYTHONPATH=tests $(BIN)/python -m fuzz $(FUZZ_SECONDS) $(ONLY)
	$(if $(ONLY),,$(BIN)/pytest -q -rfEs -n 2 tests/fuzz/api.py)

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --no-annotate --no-header --python-version 3.11 \
		--all-extras --group dev --group frameworks --group browser --group chat-clients --group bench --group fuzz \
		--output-file constraints.txt pyproject.toml

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/base: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/dev: .venv/base
	$(INSTALL) --editable ".[apprise,discord,feishu,mcp,postgres,slack]" --group dev
	@touch $@

.venv/extended: .venv/dev
	$(INSTALL) --group frameworks --group browser --group chat-clients
	@touch $@

.venv/fuzz: .venv/dev
	$(INSTALL) --group fuzz
	@touch $@

.venv/bench: .venv/dev
	$(INSTALL) --group bench
	@touch $@
