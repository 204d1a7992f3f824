VERSION  := 0.1.0
PROVIDER := terraform-provider-slipway
PLATFORM  = $(shell go env GOOS)_$(shell go env GOARCH)

# With -trimpath, checkouts in different folders share Go's build cache.
# The other two settings are those of the lab's builds, so a package that both need is compiled once.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
export CGO_ENABLED := 0

export SLIPWAY_LAB_CACHE ?= /var/cache/slipway-lab
# A folder with files that the lab would otherwise download.
export SLIPWAY_LAB_DATA ?= $(wildcard $(CURDIR)/../shared/data)
PARTS := $(SLIPWAY_LAB_CACHE)/parts

# For `make acceptance`: RUN picks tests by a regular expression.
RUN     ?= .
TAGS    ?= acceptance
TIMEOUT ?= 45m
# Unexpanded, so that a "$" in it survives.
override RUN := $(value RUN)
export RUN

.NOTPARALLEL:
.PHONY: provider install lab demo demo-fleet quick test test-full test-kubecube-chart lint linters run-linters test-programs unit fuzz acceptance conformance bench record docs check-docs bin/lab

# The compiler is faster when it collects garbage less often.
GO := GOGC=400 go
# `make lint` runs go vet. Without -vet=off, go test would run it again on every dependency.
GO_TEST := $(GO) test -vet=off

provider:
	$(GO) build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/$(PROVIDER) .

# Terraform and OpenTofu both look in this folder before they ask a registry.
PLUGINS = $(if $(filter windows_%,$(PLATFORM)),$$APPDATA/terraform.d,$$HOME/.terraform.d)/plugins
install: provider
	for registry in registry.terraform.io registry.opentofu.org; do \
		dir="$(PLUGINS)/$$registry/slipway/slipway/$(VERSION)/$(PLATFORM)"; \
		mkdir -p "$$dir" && install bin/$(PROVIDER) "$$dir/$(PROVIDER)_v$(VERSION)$$(go env GOEXE)" || exit; \
	done

bin/lab:
	@[ "$$(uname)" = Linux ] || { echo "lab: the lab needs Linux, and this is $$(uname)" >&2; exit 1; }
	@$(GO) build -ldflags '-s -w' -o $@ ./internal/lab/cmd/lab

# This builds a set of the lab's parts and the provider side by side, since each leaves a processor idle at times.
# A second argument names targets to make after the provider.
build_lab = $(MAKE) --no-print-directory provider $(2) & bin/lab build $(1); status=$$?; wait $$! && exit $$status

lab: bin/lab
	@$(call build_lab,all)

demo:
	@if [ -e $(PARTS)/kube-router ]; then echo "The demo takes about 2 minutes."; \
	else echo "The first demo takes 7 to 8 minutes on 2 cores, most of it to build programs. Later ones take 2."; fi
	@$(MAKE) --no-print-directory bin/lab
	@$(call build_lab,demo)
	@examples/ha-cluster/demo.sh

demo-fleet: bin/lab
	@$(call build_lab,fleet)
	@examples/fleet/demo.sh

# The linters run while the lab is built.
test: linters
	@$(call build_lab,all,run-linters)
	@$(MAKE) --no-print-directory check-docs unit acceptance

# Go skips the packages whose tests have passed before and that have not changed since.
quick: lint test-programs
	$(GO_TEST) ./...

# Each part can be run alone: make test-full-upgrades. Its limit is 45 minutes, unless it has its own below.
FULL_PARTS := membership upgrades recovery kills addons charts karmada hub backups kubecube hosts sites release network drift faults impact production hardening podnetworks keys takeover machines
test-full: test $(FULL_PARTS:%=test-full-%)

# For the part charts: CHARTS is a folder of others' charts to compare with helm.
override CHARTS := $(abspath $(CHARTS))
export CHARTS

test-full-keys: TIMEOUT = 90m
test-full-takeover: TIMEOUT = 2h
test-full-machines: TIMEOUT = 4h
test-full-%: bin/lab
	@[ $* != machines ] || { bin/lab build machines && bin/lab build arm64; }
	@[ $* != karmada ] || command -v openssl >/dev/null || { apt-get update -q && apt-get install -qy --no-install-recommends openssl; } >/dev/null
	@case $* in hub|backups) bin/lab build hub ;; esac
	@[ $* != charts ] || bin/lab build charts
	@[ $* != production ] || bin/lab build production
	@case $* in hosts|podnetworks) bin/lab build systems ;; esac
	@[ $* != release ] || { bin/lab build release && PATH="$(PARTS)/goreleaser/bin:$$PATH" internal/acceptance/testdata/build-releases.sh; }
	@$(MAKE) --no-print-directory acceptance TAGS=acceptance,full TIMEOUT=$(TIMEOUT) RUN='(?i)^TestFull$*'

# Compares the lab's stand-in with upstream's chart. KUBECUBE_CHART is the path of that archive.
test-kubecube-chart:
	KUBECUBE_CHART='$(abspath $(KUBECUBE_CHART))' go test -count 1 -tags upstream -run '^TestUpstream' ./internal/apps/kubecube

lint: linters run-linters

linters: bin/lab
	@bin/lab build linters

run-linters: export PATH := $(PARTS)/linters/bin:$(PATH)
# A cached finding holds its file's full path, and is misjudged in any other checkout.
run-linters: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
run-linters:
	$(GO) vet -tags acceptance,bench,conformance,full,record,sudo,upstream ./...
	env golangci-lint run
	git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck
	env actionlint

# These play histories against a model, and take ten times as long under the race detector.
MODEL_TESTS := TestQuorumSurvivesEditsFailuresAndKills|TestAnyHistoryIsSafeAndConverges|TestANewerKubeletUnderAnOlderAPIServerIsNamedAndPutRight|TestARollReadsEachHostAFixedNumberOfTimes

# The SSH tests use a real sshd and sudo, and the login shells that people have.
test-programs:
	@for program in /usr/sbin/sshd sudo fish tcsh busybox openssl; do command -v $$program >/dev/null || { \
		echo "Installing what the SSH tests need"; apt-get update -q >/dev/null; \
		DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends openssh-server sudo fish tcsh busybox openssl >/dev/null; exit; }; done

unit: test-programs
	CGO_ENABLED=1 $(GO_TEST) -race -tags sudo -skip '$(MODEL_TESTS)' ./...
	$(GO_TEST) -run '$(MODEL_TESTS)' ./internal/etcd ./internal/cluster

# Go saves an input that fails under testdata/fuzz, where the unit tests find it.
# The bound is a number of inputs: at the end of a duration, Go itself sometimes fails with "context deadline exceeded".
FUZZTIME ?= 20000x
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' internal | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")" || exit; \
	done

# The tests are compiled first, because no module can be fetched from inside the lab.
acceptance: lab
	$(GO_TEST) -c -ldflags '-s -w' -tags $(TAGS) -o bin/acceptance.test ./internal/acceptance
	@bin/lab down
	@trap '"$(CURDIR)/bin/lab" down' EXIT; trap 'exit 130' INT TERM; \
	cd internal/acceptance && TF_ACC=1 ../../bin/lab run -- \
		../../bin/acceptance.test -test.v -test.timeout $(TIMEOUT) -test.run "$$RUN" $(TEST_FLAGS)

# Kubernetes' own conformance tests, for about half an hour. FOCUS picks some by a regular expression.
override FOCUS := $(value FOCUS)
export FOCUS
conformance: bin/lab
	@bin/lab build conformance
	@$(MAKE) --no-print-directory acceptance TAGS=acceptance,conformance RUN='^TestConformance' TIMEOUT=150m

# BENCH picks benchmarks by a regular expression, and RUNS says how often each figure is taken. KUBEKEY names a KubeKey v4 program to run too.
# OTHER names another build of the provider, whose plans BENCH=Plan times too.
BENCH ?= .
override BENCH := $(value BENCH)
override KUBEKEY := $(abspath $(KUBEKEY))
override OTHER := $(abspath $(OTHER))
export BENCH KUBEKEY OTHER
bench: lab
	@command -v ssh >/dev/null || { apt-get update -q && apt-get install -qy --no-install-recommends openssh-client curl openssl; } >/dev/null
	@$(MAKE) --no-print-directory acceptance TAGS=acceptance,bench RUN='^$$' TIMEOUT=0 TEST_FLAGS='-test.bench "$$$$BENCH" -test.benchtime 1x'

# Records the observations that unit tests compare, from the cluster that `make demo` leaves.
record:
	go test -c -tags record -o bin/record.test ./internal/cluster
	cd internal/cluster && ../../bin/lab run -- ../../bin/record.test -test.run '^TestRecord$$'

docs: export PATH := $(PARTS)/terraform/bin:$(PATH)
docs: bin/lab
	@bin/lab build docs
	CHECKPOINT_DISABLE=1 $(PARTS)/tfplugindocs/bin/tfplugindocs generate --provider-name slipway --rendered-provider-name Slipway

check-docs:
	@rm -rf bin/docs && mkdir -p bin && cp -r docs bin/docs
	@$(MAKE) --no-print-directory docs >/dev/null
	@diff -r bin/docs docs || { echo "docs/ was stale, and has been generated again: commit it" >&2; exit 1; }
