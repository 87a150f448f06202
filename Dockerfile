FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && hack/rootfs.sh target/release/assay /rootfs

FROM scratch
COPY --from=build /rootfs /
WORKDIR /app
USER 65532:65532
ENTRYPOINT ["/assay"]
