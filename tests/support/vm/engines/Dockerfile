# The system of the two test hosts in the virtual machine: Debian with its own Docker and sshd.
ARG BASE=debian:trixie-slim

FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      docker-cli docker.io ethtool iproute2 kmod openssh-server procps python3 \
 && rm -r /var/lib/apt/lists/* \
 && mkdir -p /var/lib/docker \
 && ln -s /vm/modules /usr/lib/modules
COPY --chown=0:0 furnish /engines/
RUN chmod 755 /engines/furnish
