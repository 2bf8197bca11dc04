FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=unknown REVISION=unknown
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /laravel-queue-exporter \
    -ldflags "-s -w -X github.com/prometheus/common/version.Version=$VERSION -X github.com/prometheus/common/version.Revision=$REVISION" \
    ./cmd/laravel-queue-exporter

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /laravel-queue-exporter /usr/local/bin/
USER 65532:65532
ENV LARAVEL_QUEUE_EXPORTER_WEB_LISTEN_ADDRESS=:10190
EXPOSE 10190 10191
ENTRYPOINT ["/usr/local/bin/laravel-queue-exporter"]
