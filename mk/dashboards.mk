# The generator is a module of its own, which ./... does not reach.
GENERATOR := dashboards/generator

.PHONY: dashboards test-dashboards lint-dashboards
test: test-dashboards
lint: lint-dashboards

dashboards: ## Regenerate the Grafana dashboards
	go -C $(GENERATOR) run .

test-dashboards:
	go -C $(GENERATOR) test -count=1 .

lint-dashboards: $(LINTER)
	go -C $(GENERATOR) vet .
	cd $(GENERATOR) && $(LINTER) run --allow-serial-runners
