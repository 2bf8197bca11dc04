export CGO_ENABLED := 0

BINARY  := bin/laravel-queue-exporter
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS := -X github.com/prometheus/common/version.Version=$(VERSION)
CACHE   := $(or $(XDG_CACHE_HOME),$(HOME)/$(if $(filter Darwin,$(shell uname)),Library/Caches,.cache))/laravel-queue-exporter
TOOLS   := $(CACHE)/tools/bin
FUZZ_TIME ?= 20s

# Pinned here, so that it stays out of the product's go.mod. It must be built with the Go release that it checks.
LINTER_VERSION := v2.16.0
LINTER := $(CACHE)/golangci-lint-$(LINTER_VERSION)-$(shell go env GOVERSION)/golangci-lint

# Tests that lack a program add a line to this file, outside CI.
export LQE_SKIPPED_LOG := $(abspath bin/skipped-tests.log)

# Every package of the product but the simulator, which has one goroutine, and the tests that run them in process.
RACE = $(filter-out %/internal/sim,$(shell go list ./adapter ./cmd/... ./collector ./externalscaler ./internal/...)) ./test/doctor ./test/horizon

.DEFAULT_GOAL := build
.PHONY: build demo tools test lint race fuzz bench help
include $(wildcard mk/*.mk)

build: ## Build bin/laravel-queue-exporter
	go build -ldflags '$(LDFLAGS)' -o $(BINARY) ./cmd/laravel-queue-exporter

demo: build ## Run on simulated traffic; needs only Go
	$(BINARY) demo

tools: ## Install the servers that the tests need
	@scripts/install-tools

# Most tests wait for servers, so more run at once than there are cores.
test: tools lint build ## Run the linters, every test and the race detector
	@: >$(LQE_SKIPPED_LOG)
	LQE_TEST_BINARY=$(abspath $(BINARY)) go test -count=1 -p=3 -parallel=4 -timeout=20m ./...
	@$(MAKE) --no-print-directory race
	@test ! -s $(LQE_SKIPPED_LOG) || { echo 'These tests were left out:'; sort -u $(LQE_SKIPPED_LOG); }

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

lint: $(LINTER) ## Run go vet and golangci-lint
	go vet ./...
	$(LINTER) run --allow-serial-runners

race: tools build ## Run the product's packages under the race detector
	@if [ -z "$$CI" ] && ! command -v "$$(go env CC)" >/dev/null; then \
		echo '  needs a C compiler: the race detector' | tee -a $(LQE_SKIPPED_LOG); \
	else \
		echo 'go test -race'; \
		LQE_TEST_BINARY=$(abspath $(BINARY)) CGO_ENABLED=1 go test -count=1 -race -p=2 -parallel=4 -timeout=20m $(RACE); \
	fi

fuzz: ## Run each fuzz test for FUZZ_TIME
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name in $$file"; \
		go test -run='^$$' -fuzz="^$$name$$" -fuzztime=$(FUZZ_TIME) -fuzzminimizetime=10x "$$(dirname "$$file")" || exit; \
	done

bench: tools build ## Run every bench-* target, one after another
	@for target in $$(sed -n 's/^\(bench-[a-z0-9-]*\):.*/\1/p' $(MAKEFILE_LIST) | sort -u); do \
		LQE_TEST_BINARY=$(abspath $(BINARY)) $(MAKE) --no-print-directory $$target || failed="$$failed $$target"; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1 /p' $(MAKEFILE_LIST) | sort | while read -r name text; do printf '%-18s %s\n' "$$name" "$$text"; done
