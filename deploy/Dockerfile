# From the repository's root: docker build -f deploy/Dockerfile -t sparkgate:0.1.0 .
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package sparkgate-server --package sparkgate

FROM ${BASE}
# For OIDC issuers, trace receivers and the log archive.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/sparkgate-server /src/target/release/sparkgate /usr/local/bin/
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["sparkgate-server"]
