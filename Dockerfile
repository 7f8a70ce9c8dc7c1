# The build runs on the builder's own platform and cross-compiles, so no emulation is needed.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/turndown ./cmd/turndown \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /out/tmp

FROM scratch
LABEL org.opencontainers.image.title=turndown org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/ /
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/turndown"]
CMD ["run"]
