# From the repository's root: docker build --file deploy/Dockerfile --tag ductus .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin ductus && deploy/image-root target/release/ductus /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/bin/ductus"]
