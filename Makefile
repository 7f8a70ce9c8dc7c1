export CGO_ENABLED := 0

.PHONY: build
build:
	go build -ldflags '-s -w' -o bin/turndown ./cmd/turndown
