VENV ?= .venv
RESULTS ?= build/test-results
NEWEST_IRONIC := 39.0.0
OLDER_IRONICS := 35.0.1 35.1.0 36.0.0 37.0.0 38.0.0
OLDEST_IRONIC := $(firstword $(OLDER_IRONICS))
# These two do not start with the newest keystoneauth, which also has an option tls_ciphers.
PINS_OF_37.0.0 := keystoneauth1==5.14.0 openstacksdk==4.19.1
PINS_OF_38.0.0 := $(PINS_OF_37.0.0)

BIN := $(VENV)/bin
PINS := pyproject.toml constraints.txt Makefile
TESTS := ironic_netboot.tests
BENCHMARKS := boot_storm status dhcp conversion neutron neutron_dns host_loss

# Tests that `make test` leaves to `make test-full`, as regular expressions.
MATRIX := _matrix\b
FULL_TESTS := ^$(TESTS)\.full\.
HOST_LOSS_TESTS := $(FULL_TESTS)test_(host_loss|stuck|discovery)\.
CLOUD_TESTS := $(FULL_TESTS)cloud\.
# And those that need the deployers' source.
DEPLOYER_TESTS := ^$(TESTS)\.deployers\.

# What an older Ironic runs, beside the unit tests: modules in tests/functional.
IRONIC_TESTS := cmd/test_combined conductor/test_takeover
IRONIC_TARGETS := $(OLDER_IRONICS:%=test-ironic-%)

.PHONY: help run test test-full test-unit test-newest test-oldest test-ironic \
	$(IRONIC_TARGETS) test-matrix test-release test-host-loss test-cloud test-deployers \
	prepare lint docs samples constraints packages bench
.PRECIOUS: $(VENV)-%/.has-test
ifndef SIDE_BY_SIDE
.NOTPARALLEL:
endif

help:
	@echo 'make run          boot machines on a throw-away Ironic (ARGS=--keep)'
	@echo 'make test         lint, docs and the tests, on the newest Ironic'
	@echo 'make test-full    that, and the five below'
	@echo 'make test-ironic  the older releases of Ironic (or one: test-ironic-37.0.0)'
	@echo 'make test-matrix  further Kea releases, databases and transports (ARGS=REGEX)'
	@echo 'make test-release a cluster mixed with the last release, and the wheel'
	@echo 'make test-host-loss  real deployments that lose a host, or are stuck (ARGS=REGEX)'
	@echo 'make test-cloud   a cloud of Keystone, Neutron and Ironic, and Tempest (ARGS=REGEX)'
	@echo 'make test-deployers  the recipes on real Bifrost, Metal3 and DevStack (ARGS=REGEX)'
	@echo 'make test-unit    the unit tests alone (ARGS=REGEX)'
	@echo 'make bench        the benchmarks, which want an idle machine (ARGS="dhcp --help")'
	@echo 'make lint         ruff, mypy and import-linter'
	@echo 'make docs         the manual, in doc/build/html'
	@echo 'make samples      sample options and policy, in build/samples'
	@echo 'make constraints  move the pins to the latest releases'

run: $(VENV)/.has-product
	@tools/install-packages lab || echo 'Going on without installing QEMU.'
	$(BIN)/ironic-netboot lab $(ARGS)

test: prepare test-newest

test-full: test test-matrix test-ironic test-release test-host-loss test-cloud

# apt mostly waits for the network and the disk, so the rest runs meanwhile.
prepare:
	$(MAKE) --no-print-directory --jobs 3 --output-sync SIDE_BY_SIDE=1 packages lint docs

test-unit: $(VENV)/.has-dev
	PYTHON=$(BIN)/python $(BIN)/stestr --test-path ironic_netboot/tests/unit run $(ARGS)

test-newest: packages $(VENV)/.has-dev
	tools/run-tests $(VENV) $(RESULTS)/newest \
		--exclude-regex '$(MATRIX)|$(FULL_TESTS)|$(DEPLOYER_TESTS)' $(ARGS)

test-matrix: packages $(VENV)/.has-dev
	tools/unpack-servers kea-2.6
	@test -n "$$NETBOOT_KEA_PREFIXES" || \
		echo 'Kea 2.4 and 3.2 are not tested: NETBOOT_KEA_PREFIXES names none.'
	tools/run-tests $(VENV) $(RESULTS)/matrix --exclude-regex '^(?!.*$(MATRIX))' $(ARGS)

test-release: packages $(VENV)/.has-dev
	tools/run-tests $(VENV) $(RESULTS)/release \
		--exclude-regex '^(?!$(FULL_TESTS))|$(HOST_LOSS_TESTS)|$(CLOUD_TESTS)' $(ARGS)

test-host-loss: packages $(VENV)/.has-dev
	tools/run-tests $(VENV) $(RESULTS)/host-loss \
		--exclude-regex '^(?!$(HOST_LOSS_TESTS))' $(ARGS)

test-cloud: packages $(VENV)/.has-dev
	tools/run-tests $(VENV) $(RESULTS)/cloud --exclude-regex '^(?!$(CLOUD_TESTS))' $(ARGS)

test-deployers: packages $(VENV)/.has-dev
	$(if $(NETBOOT_DEPLOYERS),,$(error NETBOOT_DEPLOYERS must name a folder of clones))
	WORKERS=$${WORKERS:-1} tools/run-tests $(VENV) $(RESULTS)/deployers \
		--exclude-regex '^(?!$(DEPLOYER_TESTS))' $(ARGS)

test-ironic: $(IRONIC_TARGETS)

test-oldest: test-ironic-$(OLDEST_IRONIC)

# The files are named so that renaming one cannot quietly drop its tests.
$(IRONIC_TARGETS): test-ironic-%: packages $(VENV)-%/.has-test \
		$(IRONIC_TESTS:%=ironic_netboot/tests/functional/%.py)
	tools/run-tests $(VENV)-$* $(RESULTS)/ironic-$* --exclude-regex '$(MATRIX)' \
		$(or $(ARGS),'^$(TESTS)\.unit\.' \
		$(foreach name,$(subst /,.,$(IRONIC_TESTS)),'^$(TESTS).functional.$(name)\.'))

# The first word of ARGS picks one. All but boot_storm and conversion need network namespaces.
bench: run_as_dhcp = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env)
bench: run_as_neutron = $(run_as_dhcp)
bench: run_as_neutron_dns = $(run_as_dhcp)
bench: run_as_status = $(run_as_dhcp)
bench: run_as_host_loss = $(run_as_dhcp)
bench: packages $(VENV)/.has-dev
	$(if $(filter-out $(BENCHMARKS),$(firstword $(ARGS))), \
		$(error ARGS must begin with one of: $(BENCHMARKS)))
	tools/unpack-servers dnsmasq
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
	tools/install-venv $(VENV) ironic==$(NEWEST_IRONIC) --editable '.[lab]'
	@touch $@

$(VENV)/.has-dev: $(PINS)
	tools/install-venv $(VENV) ironic==$(NEWEST_IRONIC) --editable '.[dev]'
	@touch $@ $(VENV)/.has-product

# These serve one run, which compiles the few modules that it imports.
$(VENV)-%/.has-test: $(PINS)
	tools/install-venv $(@D) ironic==$* --editable '.[test]' sushy-tools --no-compile-bytecode
	$(if $(PINS_OF_$*),CONSTRAINTS=/dev/null tools/install-venv $(@D) $(PINS_OF_$*) --no-compile-bytecode)
	@touch $@
