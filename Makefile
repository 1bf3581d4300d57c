PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt --compile-bytecode
SOURCE := core services cli

# Labelled data for `make bench` and `make weights`; see docs/benchmarks.md.
DATA ?= data
INCIDENTS := $(DATA)/incidents
LOGS := $(DATA)/logs
LAB_SUITE ?= .cache/lab

# See docs/deploy.md.
IMAGE ?= ruleout:latest
SECRETS := ADMIN_TOKEN TOOLS_TOKEN NATS_PASSWORD MONGO_PASSWORD QDRANT_API_KEY

.PHONY: install demo test test-heavy test-model lab lint generate proto bench weights pins image push

install: .venv/.installed
	@$(BIN)/python -m compileall -q $(SOURCE)

demo: install
	@$(BIN)/ruleout demo

test: .venv/.dev
	@$(BIN)/python -m compileall -q $(SOURCE)
	$(BIN)/pytest -q

test-heavy: .venv/.dev
	$(BIN)/pytest -q -m heavy

test-model: .venv/.dev
	$(UV) --editable '.[model]'
	$(BIN)/pytest -q -s -m model tests/model

lab: .venv/.dev
	$(BIN)/python -m lab live

bench: .venv/.dev $(LAB_SUITE)/labels.csv
	$(UV) --editable '.[dev,bench]'
	$(BIN)/python -m compileall -q $(SOURCE)
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.accuracy $(LAB_SUITE) $(INCIDENTS)/petshop \
		$(INCIDENTS)/nezha-boutique,$(INCIDENTS)/nezha-trainticket,$(INCIDENTS)/quiet \
		$(INCIDENTS)/opsbench-boutique,$(INCIDENTS)/cloudops-boutique
	$(BIN)/python -m benchmarks.against_baro $(addprefix $(INCIDENTS)/,opsbench-boutique petshop nezha-boutique nezha-trainticket)
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.patterns $(LOGS)
	$(BIN)/python -m benchmarks.patterns $(LOGS) --copies 10 --redraw
	$(BIN)/python -m benchmarks.ingest
	$(BIN)/python -m benchmarks.serving concurrency
	$(BIN)/python -m benchmarks.serving memory
	$(BIN)/python -m benchmarks.pages
	$(BIN)/python -m benchmarks.recall
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.sizing
	$(BIN)/python -m benchmarks.pools
	$(BIN)/python -m benchmarks.rolling
	$(BIN)/python -m benchmarks.backup

weights: .venv/.dev $(LAB_SUITE)/labels.csv
	$(BIN)/ruleout fit $(wildcard $(INCIDENTS)/*/) $(LAB_SUITE) > .cache/weights.toml
	mv .cache/weights.toml services/scorer/ruleout_scorer/ranking/weights.toml

$(LAB_SUITE)/labels.csv: | .venv/.dev
	$(BIN)/python -m lab suite $(LAB_SUITE)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint proto
	$(BIN)/buf format --diff --exit-code proto

image:
	docker build --tag $(IMAGE) --build-arg EXTRA=$(EXTRA) .

push: image
	$(if $(findstring /,$(IMAGE)),,$(error name the registry: make push IMAGE=REGISTRY/ruleout:TAG))
	docker push $(IMAGE)

# Made once: MongoDB keeps the password that it first started with.
.env:
	umask 077 && $(PYTHON) -c 'import secrets, sys; [print(f"{it}={secrets.token_hex(32)}") for it in sys.argv[1:]]' \
		$(SECRETS) > $@.new
	mv $@.new $@

pins: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

# The message schemas list the ids of the mechanism catalog, so the catalog is written first.
generate: .venv/.dev
	$(BIN)/python -m ruleout_agents.mechanisms.generate
	$(BIN)/python -m ruleout.messages.asyncapi > docs/asyncapi.json

# The mapping puts the modules of proto/ruleout/v1 in the package ruleout.rpc.
proto: .venv/.dev
	$(BIN)/buf format --write proto
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m grpc_tools.protoc -Iruleout/rpc=proto/ruleout/v1 \
		--python_out=core --grpc_python_out=core --mypy_out=quiet:core --mypy_grpc_out=quiet:core \
		$(wildcard proto/ruleout/v1/*.proto)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(UV) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(UV) --editable '.[dev]'
	@touch $@
