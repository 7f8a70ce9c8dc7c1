# docs/development.md describes these targets. They need Go, make and git, and install the rest.

# Every target compiles with the same settings, so all share one build cache.
export CGO_ENABLED := 0

VERSION ?=
IMAGE ?= turndown:dev
TOOL := go run ./e2e/tools/cmd/tool
WITH_BINARY := E2E_TURNDOWN="$(CURDIR)/bin/turndown"

# End-to-end tests mostly wait, so more packages run at once than a small machine has cores.
GO_TEST := $(WITH_BINARY) go test -count=1 -vet=off -p 3

.PHONY: build generate lint test-unit test test-long test-race test-services test-node demo bench bench-waker bench-ui bench-scan bench-savings judge-scan chaos judge prices image push-image cluster-tools

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/turndown ./cmd/turndown

generate:
	gen=$$($(TOOL) controller-gen) && \
	"$$gen" object crd paths=./api/... output:crd:dir=manifests/crds && \
	"$$gen" rbac:roleName=turndown paths=./... output:rbac:dir=manifests/base
	go generate ./...

lint:
	lint=$$($(TOOL) golangci-lint) && "$$lint" run --allow-serial-runners ./...
	go vet -tags services,node,judge ./...

# Installed ahead of the tests, which would hide the progress and count it against their time limit.
cluster-tools:
	@$(TOOL) etcd kube-apiserver kube-controller-manager kube-scheduler kwok >/dev/null

OUTSIDE_E2E := $$(go list ./... | grep -v /e2e/)
# The long seeded sweeps, which only make test runs.
SWEEPS := Agree.*With(Its|Their)|NineteenOfTwenty|PartsGiveWhatKustomizeGives|WorkGrowsInProportion|ReusingResults|OneTeamCosts

# With -short, harness.Start skips each test that needs the API server.
test-unit:
	go test -vet=off -short -skip '$(SWEEPS)' $(OUTSIDE_E2E)

# The dearest packages have a target of their own, so that make test ends within ten minutes on two cores.
LONG := e2e/pools e2e/chaos e2e/savings

test: build cluster-tools
	@$(TOOL) kubectl helm actionlint >/dev/null
	$(GO_TEST) -timeout 20m $$(go list ./... | grep -v $(LONG:%=-e /%$$))

test-long: build cluster-tools
	@$(TOOL) karpenter >/dev/null
	$(GO_TEST) -timeout 20m $(LONG:%=./%)

# The race detector needs cgo, so this target has a build cache of its own.
# The sweeps start no goroutine, so it leaves them out.
test-race: cluster-tools
	CGO_ENABLED=1 go build -race -o bin/turndown-race ./cmd/turndown
	CGO_ENABLED=1 go test -race -count=1 -vet=off -p 3 -timeout 20m -skip '$(SWEEPS)' $(OUTSIDE_E2E)
	E2E_TURNDOWN="$(CURDIR)/bin/turndown-race" go test -count=1 -vet=off -timeout 20m -run '^TestStories$$' ./e2e/chaos

test-services: build cluster-tools
	@$(TOOL) argocd redis-server gitea python3 moto_server traefik kube-proxy nft ip prometheus promtool alertmanager kustomize-controller >/dev/null
	@$(TOOL) chromium oauth2-proxy axe.min.js karpenter >/dev/null
	$(GO_TEST) -timeout 20m -tags services -run '^TestServices' $$(git grep -l --untracked '^//go:build services' -- '*_test.go' | sed 's,^,./,; s,/[^/]*$$,,' | sort -u)

# CORE=1 runs what .ci/run does. KEEP=1 leaves the node up, and runs only the parts that RUN names.
KEEPING := $(filter-out 0,$(KEEP))
RUN ?= $(if $(KEEPING),nothing)
test-node: build
	$(WITH_BINARY) go test -count=1 -vet=off -v -tags node -timeout $(if $(KEEPING),0,45m) -run '^TestNode$$/$(RUN)' ./e2e/node \
		$(if $(filter-out 0,$(CORE))$(filter nothing,$(RUN)),-core) $(if $(KEEPING),-keep)

demo: build cluster-tools
	@go build -o bin/demo ./e2e/demo
	@$(WITH_BINARY) bin/demo $(if $(KEEPING),-keep)

N ?= 2000
SCHEDULES ?= 1
UNRELATED ?= 0
TEAMS ?= 0
ROUNDS ?= 5
bench: build
	@go build -o bin/bench ./e2e/bench
	@$(WITH_BINARY) bin/bench -n $(N) -schedules $(SCHEDULES) -unrelated $(UNRELATED) -teams $(TEAMS) -rounds $(ROUNDS) $(BENCH_FLAGS)

HELD ?= 10000
bench-waker: build
	@go build -o bin/bench-waker ./e2e/bench/waker
	@$(WITH_BINARY) bin/bench-waker -n $(N) -held $(HELD) -rounds $(ROUNDS) $(BENCH_FLAGS)
	@go build -o bin/bench-observer ./e2e/bench/observer
	@$(WITH_BINARY) bin/bench-observer

NAMESPACES ?= 1000
WORKLOADS ?= 20000
PAGES ?= 200
bench-ui: build
	@go build -o bin/bench-ui ./e2e/bench/ui
	@$(WITH_BINARY) bin/bench-ui -namespaces $(NAMESPACES) -workloads $(WORKLOADS) -pages $(PAGES) $(BENCH_FLAGS)

bench-scan: build
	@go build -o bin/bench-scan ./e2e/bench/scan
	@$(WITH_BINARY) bin/bench-scan -n $(N) -rounds $(ROUNDS) $(BENCH_FLAGS)

bench-savings: build
	@go build -o bin/bench-savings ./e2e/bench/savings
	@$(WITH_BINARY) bin/bench-savings $(BENCH_FLAGS)
	@$(WITH_BINARY) go test -vet=off -timeout 0 -run - -bench Year -benchtime $(ROUNDS)x ./sync/report

judge-scan: build cluster-tools
	$(GO_TEST) -v -tags services -run '^TestServicesHours$$/judge' ./e2e/scan -seeds $(SEEDS) -first-seed $(SEED)
	$(MAKE) bench-scan BENCH_FLAGS='-seeds $(SEEDS) -first-seed $(SEED)'

SEED ?= 1
STORIES ?= 1
STEPS ?= 300
KILL_FACTOR ?= 1
KILLS ?= 0
AT_ONCE ?= 1
chaos: build cluster-tools
	$(WITH_BINARY) go test -count=1 -vet=off -timeout 0 -v -run '^TestStories$$' ./e2e/chaos \
		-seed $(SEED) -stories $(STORIES) -steps $(STEPS) -kill-factor $(KILL_FACTOR) -kills $(KILLS) -parallel $(AT_ONCE)

SEEDS ?= 10
judge: build cluster-tools
	@$(TOOL) karpenter autoscaler-rules >/dev/null
	go test -count=1 -vet=off -v -tags judge -run '^TestJudge' ./policies/placement
	$(WITH_BINARY) go test -count=1 -vet=off -timeout 0 -v ./e2e/savings -seed $(SEED) -seeds $(SEEDS) -copies 2 -parallel 4

prices:
	table=$$(go -C e2e/tools/modules/prices run .) && echo "$$table" >policies/prices/table.json

image:
	docker build --build-arg VERSION=$(VERSION) -t $(IMAGE) .

PLATFORMS ?= linux/amd64,linux/arm64
IMAGE_BUILD ?= -trimpath ./cmd/turndown
push-image:
	@go -C e2e/tools/modules/image run . -root '$(CURDIR)' -image '$(IMAGE)' -version '$(VERSION)' -platforms '$(PLATFORMS)' -build '$(IMAGE_BUILD)'
