# The system of a virtual machine that runs engines: Debian with its own Docker, Podman and sshd.
ARG BASE=debian:trixie-slim

FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      aardvark-dns catatonit crun docker-buildx docker-cli docker-compose docker.io ethtool \
      iproute2 kmod nftables openssh-server openssl passt podman procps python3 uidmap \
 && rm -r /var/lib/apt/lists/* \
 && mkdir -p /var/lib/docker \
 && ln -s /vm/modules /usr/lib/modules \
 && useradd user
COPY --chown=0:0 desktop furnish /engines/
RUN chmod 755 /engines/desktop /engines/furnish
