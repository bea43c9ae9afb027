SCENARIO ?= adhoc50
STUDY ?= mobility
ARGS ?=
# Searched for torch besides pip's own index, and preferred. Empty for the CUDA build.
TORCH_INDEX ?= $(shell sed -n 's/^ARG TORCH_INDEX=//p' docker/Dockerfile)
PYTHON ?= python3 python3.11 python3.12 python3.13
ENGINE ?= docker
IMAGE ?= hyperprism
BUILD_ARGS ?=
RUN_ARGS ?=
DATA ?= $(or $(HYPERPRISM_DATA),hyperprism-data)
CACHE ?= $(or $(HYPERPRISM_CACHE),hyperprism-cache)
PARSERS ?= traces settings protocol
SECONDS_EACH ?= 600
FUZZ_BYTES ?= 3000000000

BIN := .venv/bin
# Twice quiet, so that pip prints its errors and no warnings.
PIP := $(BIN)/pip install -qq --disable-pip-version-check -c requirements.lock
REFERENCE := results/reference/adhoc50
BUILD = $(ENGINE) build --platform linux/amd64 -f docker/Dockerfile --build-arg TORCH_INDEX="$(TORCH_INDEX)" \
	--build-arg COMMIT="$$(git describe --always --dirty --abbrev=40 --exclude '*' 2> /dev/null)" $(BUILD_ARGS)
# Rootless podman would otherwise map the user to another id on the host. As root it refuses keep-id. Docker ignores it.
RUN = PODMAN_USERNS=$$([ "$$(id -u)" = 0 ] || echo keep-id) $(ENGINE) run --rm --user "$$(id -u):$$(id -g)" $(RUN_ARGS)

.PHONY: sim sweep install test lint docs validate bench fuzz kills reference dist lock image docker-sim docker-verify docker-halves docker-test

sim: install
	@$(BIN)/hyperprism run "$(SCENARIO)" $(ARGS)

sweep: install
	@$(BIN)/hyperprism sweep "$(STUDY)" $(ARGS)

# It compiles only if our C++, ns-3 or the compiler has changed.
install: .venv/ready
	@$(BIN)/python -m ns3_scenarios.bindings.compiler

# Many tests wait for other processes, so three keep two cores busy.
# xdist would leave files with few tests for the end, and ours are the slowest.
# The source is compiled first, since otherwise each process that a test starts might do that.
test: install
	@$(BIN)/python -m compileall -q bridge hyperprism learner ns3_scenarios
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $$(find ns3_scenarios/cpp -type f)
	$(BIN)/python -m ns3_scenarios.bindings.compiler -Wall -Wextra -Wpedantic -Werror

docs: install
	$(BIN)/mkdocs build

validate: install
	$(BIN)/python -m benchmarks.validate $(ARGS)

bench: install
	$(BIN)/python -m benchmarks.speed $(ARGS)

fuzz: install
	for parser in $(PARSERS); do \
		HYPERPRISM_FUZZ_SECONDS=$(SECONDS_EACH) prlimit --data=$(FUZZ_BYTES) $(BIN)/pytest -s tests/fuzz/test_fuzz_$$parser.py \
			|| exit; \
	done

kills: install
	$(BIN)/pytest -n 2 -rP tests/slow/check_kills.py

reference: install
	run=$$(mktemp -d) && trap 'rm -rf "$$run"' EXIT \
	&& $(BIN)/hyperprism run adhoc50 --set data.fallback=mnist --no-cache --out "$$run" \
	&& mkdir -p $(REFERENCE) && rm -rf $(REFERENCE)/metrics \
	&& cp -r "$$run/scenario.toml" "$$run/summary.json" "$$run/metrics" "$$run/metrics.csv" "$$run/figures/accuracy.png" $(REFERENCE)

dist: install
	$(BIN)/hatchling build

lock:
	uv pip compile --quiet pyproject.toml --extra dev --python-version 3.11 --python-platform x86_64-manylinux_2_28 \
		--no-header --no-annotate --output-file requirements.lock $(ARGS)

image:
	$(BUILD) --target runtime -t $(IMAGE) .

docker-sim: COMMAND = run
docker-verify: COMMAND = verify
docker-sim docker-verify: image
	$(RUN) -e HYPERPRISM_OFFLINE -v "$$PWD:/work" -v "$(DATA):/data" -v "$(CACHE):/cache" \
		$(IMAGE) $(COMMAND) "$(SCENARIO)" $(ARGS)

docker-halves: image
	export IMAGE="$(IMAGE)" SCENARIO="$(SCENARIO)" ARGS="$(ARGS)" RUN_AS="$$(id -u):$$(id -g)"; \
	trap '$(ENGINE) compose -f docker/compose.yaml down' EXIT; \
	$(ENGINE) compose -f docker/compose.yaml run --rm learner

docker-test:
	$(BUILD) --target test -t $(IMAGE)-test .
	$(RUN) --network none $(IMAGE)-test $(ARGS)

# Without the marker an install was cut short and may have left half a package, so it starts afresh.
.venv/ready: pyproject.toml requirements.lock
	@[ "$$(uname -sm)" = "Linux x86_64" ] \
		|| { echo "ns-3 has wheels for x86-64 Linux only. Use the image: make docker-sim" >&2; exit 2; }
	@command -v g++ > /dev/null \
		|| { echo "ns-3's bindings need g++: apt install g++, or dnf install gcc-c++." >&2; exit 2; }
	@[ -e $@ ] || { \
		for python in $(PYTHON); do \
			$$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2> /dev/null \
				&& exec $$python -m venv --clear .venv; \
		done; \
		echo "ns-3 needs Python 3.11 to 3.13, and none of these is: $(PYTHON). Name one with PYTHON=..." >&2; exit 2; }
	@rm -f $@
	@echo "Setting up .venv, once. If this is interrupted, run the same command again."
	@echo "[1/3] Fetching PyTorch."
	@$(PIP) --no-deps $(addprefix --retries 1 --extra-index-url ,$(TORCH_INDEX)) \
		torch torchvision
	@echo "[2/3] Fetching ns-3 and the rest, and compiling its Python bindings. This takes several minutes."
	@$(PIP) -e ".[dev]"
	@echo "[3/3] Compiling the radio, and loading ns-3."
	@$(BIN)/python -c "from ns3_scenarios.engines.wifi import bindings; bindings()"
	@touch $@
