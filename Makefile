VENV ?= .venv
OLDEST_VENV ?= $(VENV)-oldest
RESULTS ?= build/test-results
NEWEST_IRONIC := 39.0.0
OLDEST_IRONIC := 35.0.1

BIN := $(VENV)/bin
PINS := pyproject.toml constraints.txt Makefile
TESTS := ironic_netboot.tests
BENCHMARKS := boot_storm dhcp neutron

.PHONY: help run test test-unit test-newest test-oldest lint docs samples \
	constraints packages bench
.NOTPARALLEL:

help:
	@echo 'make run          boot machines on a throw-away Ironic (ARGS=--keep)'
	@echo 'make test         lint, docs and all tests, on the newest and oldest Ironic'
	@echo 'make test-unit    the unit tests alone (ARGS=REGEX)'
	@echo 'make bench        the benchmarks, which want an idle machine (ARGS="dhcp --help")'
	@echo 'make lint         ruff, mypy and import-linter'
	@echo 'make docs         the manual, in doc/build/html'
	@echo 'make samples      sample options and policy, in build/samples'
	@echo 'make constraints  move the pins to the latest releases'

run: $(VENV)/.has-product
	@tools/install-packages lab || echo 'Going on without installing QEMU.'
	$(BIN)/ironic-netboot lab $(ARGS)

test: packages lint docs test-newest test-oldest

test-unit: $(VENV)/.has-dev
	PYTHON=$(BIN)/python $(BIN)/stestr --test-path ironic_netboot/tests/unit run $(ARGS)

test-newest: packages $(VENV)/.has-dev
	tools/run-tests $(VENV) $(RESULTS)/newest $(ARGS)

# The file is named so that renaming it cannot quietly empty the filter.
test-oldest: packages $(OLDEST_VENV)/.has-test ironic_netboot/tests/functional/cmd/test_combined.py
	tools/run-tests $(OLDEST_VENV) $(RESULTS)/oldest \
		'^$(TESTS)\.(unit|functional\.cmd\.test_combined)\.'

# The first word of ARGS picks one. Those of DHCP need network namespaces.
bench: run_as_dhcp = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env)
bench: run_as_neutron = $(run_as_dhcp)
bench: packages $(VENV)/.has-dev
	$(if $(filter-out $(BENCHMARKS),$(firstword $(ARGS))), \
		$(error ARGS must begin with one of: $(BENCHMARKS)))
	@status=0; $(foreach name,$(or $(firstword $(ARGS)),$(BENCHMARKS)), \
		$(run_as_$(name)) $(BIN)/python -B -W ignore -m benchmarks.$(name) \
		$(wordlist 2,$(words $(ARGS)),$(ARGS)) || status=1;) exit $$status

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev
	$(BIN)/sphinx-build -q -E -W --keep-going -b html doc/source doc/build/html

samples: $(VENV)/.has-product
	mkdir -p build/samples
	$(BIN)/oslo-config-generator --config-file etc/ironic-netboot/config-generator.conf
	$(BIN)/oslopolicy-sample-generator --config-file etc/ironic-netboot/policy-generator.conf

constraints: $(VENV)/.has-product
	tools/update-constraints $(VENV) $(NEWEST_IRONIC) $(OLDEST_IRONIC)

packages:
	tools/install-packages test
	tools/unpack-servers

$(VENV)/.has-product: $(PINS)
	tools/install-venv $(VENV) ironic==$(NEWEST_IRONIC) --editable .
	@touch $@

$(VENV)/.has-dev: $(PINS)
	tools/install-venv $(VENV) ironic==$(NEWEST_IRONIC) --editable '.[dev]'
	@touch $@ $(VENV)/.has-product

$(OLDEST_VENV)/.has-test: $(PINS)
	tools/install-venv $(OLDEST_VENV) ironic==$(OLDEST_IRONIC) --editable '.[test]'
	@touch $@
