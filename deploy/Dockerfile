# From the repository's root: docker build -f deploy/Dockerfile -t sparkgate .
# Any Debian with Rust, a C compiler and the system's certificates will do.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends busybox-static tzdata

# Certificates are for OIDC issuers, trace receivers and the log archive, and time zones for checking schedules.
# The gateway needs no shell, but workflow steps that call the CLI do.
WORKDIR /image
RUN mkdir -p bin etc/ssl/certs usr/local/bin usr/share/doc && mkdir -m 1777 tmp \
    && cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ \
    && cp -a /usr/share/zoneinfo usr/share/ && rm -rf usr/share/zoneinfo/right \
    && cp /bin/busybox bin/ && for name in $(busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done \
    && for package in busybox-static ca-certificates libc6 tzdata; do \
        install -D -m 644 "/usr/share/doc/$package/copyright" "usr/share/doc/$package/copyright"; done \
    && echo 'hosts: files dns' >etc/nsswitch.conf \
    && echo 'sparkgate:x:65532:65532::/tmp:/bin/sh' >etc/passwd && echo 'sparkgate:x:65532:' >etc/group

# The programs are static, so they need no library in the image, and run on any Linux outside it.
# With a --target, that flag leaves the compiler's plugins alone, which cannot be static.
WORKDIR /src
COPY . .
RUN target=$(rustc --print host-tuple) \
    && RUSTFLAGS='-C target-feature=+crt-static' \
        cargo build --release --locked --target "$target" --package sparkgate-server --package sparkgate \
    && cp "target/$target/release/sparkgate-server" "target/$target/release/sparkgate" /image/usr/local/bin/ \
    && install -D -m 644 LICENSE /image/usr/share/doc/sparkgate/LICENSE

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin:/bin
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["sparkgate-server"]
