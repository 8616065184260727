# Needs only make and Python 3.11 or later. uv goes into .uv/, and Tabmate into .venv/.

PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help install run test lint lint-java demo bench chaos contracts page

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1|\2/p' Makefile | awk -F'|' '{ printf "%-14s %s\n", $$1, $$2 }'

install: $(INSTALLED) ## Install the locked dependencies, the local engines and .venv/bin/tabmate

run: $(INSTALLED) ## Start Tabmate. Options go in ARGS, as in ARGS="--port 9000"
	@exec $(BIN)/tabmate up $(ARGS)

test: $(INSTALLED) ## Run the tests that need no key, model or browser
	$(BIN)/pytest --numprocesses 2 $(ARGS)

lint: $(INSTALLED) probe/node_modules ## Check style, types and the import rules. Needs npm
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent --prefix probe lint
	probe/node_modules/.bin/eslint --config probe/eslint.config.mjs services/gateway examples tests/probe/page

lint-java: $(INSTALLED) ## Check the Java probe with Checkstyle and javac -Xlint. Needs both
	checkstyle -c probe/checkstyle.xml probe/tabmate_probe/java
	$(BIN)/python -m tabmate_cli.tracing.java

demo: $(INSTALLED) ## Start the example shop, with its copilot
	@exec $(BIN)/python -m examples.shop $(ARGS)

bench: $(INSTALLED) ## Measure Tabmate beside its targets
	@exec $(BIN)/python -m benchmarks $(ARGS)

chaos: $(INSTALLED) ## Check that no answer is lost under random faults
	@exec $(BIN)/python -m benchmarks.chaos $(ARGS)

contracts: $(INSTALLED) ## Write docs/asyncapi.json from the jobs and events in the code
	$(BIN)/python -m scripts.asyncapi docs/asyncapi.json

page: probe/node_modules ## Build the page script from its source. Needs npm
	npm run --silent --prefix probe bundle > probe/tabmate_probe/page/page.min.js

$(INSTALLED): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact --extra local --python .uv/bin/python
	@touch $@

probe/node_modules: probe/package.json probe/package-lock.json
	npm ci --prefix probe --no-audit --no-fund --ignore-scripts
	@touch $@

$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tabmate needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")'
	@# Debian and Ubuntu ship Python without ensurepip, and then the system's own pip fills the folder.
	@echo "Installing uv into .uv/, and then Tabmate into .venv/."
	@$(PYTHON) -m venv .uv >/dev/null 2>&1 && .uv/bin/python -m pip install --quiet uv \
		|| { $(PYTHON) -m venv --without-pip .uv && $(PYTHON) -m pip --python .uv/bin/python install --quiet uv; } \
		|| { echo "uv could not be installed. On Debian or Ubuntu, first run: sudo apt install python3-venv" >&2; exit 1; }
