# A TLS server that shares no code with the lab.
ARG BASE=debian:trixie-slim

FROM ${BASE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends -o DPkg::Options::=--force-unsafe-io gnutls-bin \
 && rm -r /var/lib/apt/lists/*
USER nobody
WORKDIR /tmp
