PLATFORMS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST       ?= dist
DIST_FLAGS ?= -trimpath
REVISION   ?= $(shell git rev-parse HEAD 2>/dev/null || echo unknown)
IMAGE      ?= laravel-queue-exporter
LDFLAGS    += -X github.com/prometheus/common/version.Revision=$(REVISION)

CHART := deploy/helm/laravel-queue-exporter
HELM  := PATH="$$PATH:$(TOOLS)" helm
# A chart's version must be semantic, which that of an untagged commit is not.
CHART_VERSION = $(or $(shell echo '$(VERSION)' | sed -nE 's/^v?([0-9]+\.[0-9]+\.[0-9]+)/\1/p'),0.0.0-g$(VERSION))

.PHONY: install dist archives chart image manifests
install: ## Install the binary into GOBIN, by default ~/go/bin
	go install -ldflags '$(LDFLAGS)' ./cmd/laravel-queue-exporter

dist: archives chart ## Build the release archives, the chart and their checksums into dist/ (needs helm); PLATFORMS=linux/amd64
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) \
		$(foreach platform,$(PLATFORMS),laravel-queue-exporter-$(VERSION).$(subst /,-,$(platform)).tar.gz) \
		laravel-queue-exporter-$(CHART_VERSION).tgz >sha256sums.txt

archives:
	@mkdir -p $(DIST)
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=laravel-queue-exporter-$(VERSION).$$os-$$arch; \
		echo "$(DIST)/$$name.tar.gz"; \
		rm -rf $(DIST)/$$name; \
		GOOS=$$os GOARCH=$$arch go build $(DIST_FLAGS) -ldflags '-s -w $(LDFLAGS)' -o $(DIST)/$$name/ ./cmd/laravel-queue-exporter; \
		cp -RL $(wildcard README.md LICENSE) CHANGELOG.md docs deploy alerts $(DIST)/$$name; \
		mkdir $(DIST)/$$name/dashboards; cp dashboards/*.json $(DIST)/$$name/dashboards; \
		tar -C $(DIST) -czf $(DIST)/$$name.tar.gz $$name; \
		rm -r $(DIST)/$$name; \
	done

chart:
	$(HELM) package $(CHART) --destination $(DIST) --version $(CHART_VERSION) --app-version $(VERSION)

image: ## Build the container image as IMAGE:VERSION (needs docker)
	docker build --build-arg VERSION=$(VERSION) --build-arg REVISION=$(REVISION) --tag $(IMAGE):$(VERSION) .

MANIFESTS ?= deploy/kubernetes/exporter.yaml
manifests: ## Render deploy/kubernetes/exporter.yaml from the chart (needs helm)
	rendered=$$($(HELM) template laravel-queue-exporter $(CHART) --namespace default --values $(CHART)/ci/keda-values.yaml \
		--set redis.url=redis://redis.default.svc:6379/0) && { \
		echo '# Rendered from the Helm chart by `make manifests`.'; \
		printf '%s\n' "$$rendered" | grep -v -e '^# Source: ' -e 'helm.sh/chart:' -e 'app.kubernetes.io/managed-by:' -e '^$$'; \
	} >$(MANIFESTS)
