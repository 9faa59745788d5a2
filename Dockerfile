# The default target has no programs. The target "tools" adds git, Node and the basic utilities.
ARG GO_BASE=docker.io/library/golang:1.26
ARG TOOLS_BASE=docker.io/library/node:24-bookworm-slim
ARG BASE=gcr.io/distroless/cc-debian12:nonroot

FROM --platform=$BUILDPLATFORM $GO_BASE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X baihu/internal/cli.release=$VERSION" -o /out/baihu ./cmd/baihu \
    && mkdir /out/workspace

FROM $TOOLS_BASE AS tools
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} +
COPY --from=build /out/baihu /usr/local/bin/baihu
COPY --from=build --chown=65534:65534 /out/workspace /workspace
ENV BAIHU_HOME=/workspace HOME=/workspace/home TMPDIR=/workspace
USER 65534:65534
WORKDIR /workspace
VOLUME /workspace
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s CMD ["/usr/local/bin/baihu", "health"]
ENTRYPOINT ["/usr/local/bin/baihu"]
CMD ["daemon"]

FROM $BASE AS minimal
COPY --from=build /out/baihu /usr/local/bin/baihu
COPY --from=build --chown=65534:65534 /out/workspace /workspace
# The volume is the one writable place. The agent's files are in /workspace/workspace, beside /workspace/state.
ENV BAIHU_HOME=/workspace HOME=/workspace/home TMPDIR=/workspace
USER 65534:65534
WORKDIR /workspace
VOLUME /workspace
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s CMD ["/usr/local/bin/baihu", "health"]
ENTRYPOINT ["/usr/local/bin/baihu"]
CMD ["daemon"]
