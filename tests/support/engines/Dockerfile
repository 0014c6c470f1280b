# A Debian 13 machine with its own Podman and Docker, a user, and the packages that pqtls needs.
ARG BASE=debian:trixie-slim

FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      aardvark-dns ca-certificates catatonit crun docker-buildx docker-cli docker-compose docker.io \
      nftables openssl passt podman python3-venv uidmap \
 && rm -r /var/lib/apt/lists/* \
 && useradd --create-home user
COPY host-ca.crt requirements.txt /
RUN cat /etc/ssl/certs/ca-certificates.crt >> /host-ca.crt \
 && python3 -m venv /venv \
 && /venv/bin/pip install --quiet --cert /host-ca.crt --no-cache-dir --no-compile \
      --only-binary=:all: --requirement /requirements.txt
ENV PATH=/venv/bin:$PATH
# An engine's overlay cannot lie on the overlay of the engine around it.
VOLUME /home/user /var/lib/docker /var/tmp
