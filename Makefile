CHANGEOVER := bin/changeover
# kubectl, helm and golangci-lint go here, for those who have micromamba.
TOOLS := $(CURDIR)/bin/tools
export PATH := $(TOOLS)/bin:$(PATH)

# The property tests' seed. `make test RAPID_SEED=0` draws a new one.
export RAPID_SEED ?= 1

DEMO := examples/blocked-rollback

.PHONY: build lab tools demo test lint bench clean

build:
	go build -o $(CHANGEOVER) ./cmd/changeover

# Does nothing if the programs are cached. Without micromamba it compiles them.
lab: build
	@if command -v micromamba >/dev/null; then $(CHANGEOVER) lab install; \
	else $(CHANGEOVER) lab install 2>/dev/null || $(CHANGEOVER) lab install --build; fi >/dev/null

tools:
	@if [ ! -x "$(TOOLS)/bin/helm" ] && command -v micromamba >/dev/null; then \
		echo "installing kubectl, helm and golangci-lint in bin/tools"; \
		micromamba create --yes --quiet --prefix "$(TOOLS)" --override-channels --channel conda-forge \
			kubernetes-client=1.34 kubernetes-helm=4 golangci-lint=2; \
	fi

# The example is broken on purpose, so the demo succeeds when the rehearsal finds its fault.
demo: lab
	@rm -f report/report.json
	$(CHANGEOVER) rehearse $(DEMO)/from $(DEMO)/to --objects-after $(DEMO)/objects-after --report report || [ $$? = 1 ]
	@grep -q '"rule": "crd-field-pruned"' report/report.json && grep -q '"rule": "pod-refused"' report/report.json \
		|| { echo "The rehearsal missed the example's fault."; exit 1; }

# One package at a time: each runs labs of its own, side by side.
test: lab tools
	go test -p 1 -timeout 15m ./...

lint: tools
	go vet ./...
	golangci-lint run

bench: lab tools
	go test -run '^$$' -bench . -benchtime 3x -timeout 30m ./cmd/changeover

clean:
	rm -rf bin report
