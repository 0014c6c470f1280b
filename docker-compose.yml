# The lab:  client <-> link <-> server, on one closed network with no published port.
#
# After `make images`, plain `docker compose up` makes one handshake and ends. The runner starts
# this same file with the image of today's sources, an idle PQTLS_COMMAND and root as PQTLS_USER,
# and hands the containers their plans, keys and routes through the engine's streams. It starts
# `link` only for a shaped run.

x-lab: &lab
  image: ${PQTLS_IMAGE:-pqtls:latest}
  user: ${PQTLS_USER:-nobody}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true
  # In memory, so that no disk is written while timing. `exec` is for the provider slot.
  tmpfs: ["/tmp:exec,mode=1777"]
  ulimits:
    nofile: 4096 # The server listens on up to 1,024 ports, and some engines allow no more files.
  networks: [lab]
  labels:
    pqtls.run: ${PQTLS_RUN:-demo}

services:
  # The handshake client, which also takes the capture.
  client:
    <<: *lab
    container_name: pqtls-${PQTLS_RUN:-demo}-client
    command: ${PQTLS_COMMAND:-pqtls-demo client}
    cap_add: [NET_ADMIN, NET_RAW] # Routes and offloads; the capture.
    sysctls: &end
      net.ipv4.conf.all.accept_redirects: 0
      net.ipv4.conf.default.accept_redirects: 0
      net.ipv4.tcp_no_metrics_save: 1 # No connection learns from an earlier one.
      net.ipv4.tcp_rmem: 4096 8388608 33554432 # The receive window never holds a flight back.

  # Delay, loss and rate: netem, or the userspace emulator.
  link:
    <<: *lab
    container_name: pqtls-${PQTLS_RUN:-demo}-link
    command: ${PQTLS_COMMAND:-true}
    profiles: [shaped]
    cpu_shares: 16384 # A packet that is due goes before other work.
    cap_add: [NET_ADMIN]
    devices: [/dev/net/tun]
    security_opt: ["no-new-privileges:true", "label=disable"] # SELinux would refuse the device.
    sysctls:
      net.ipv4.ip_forward: 1
      net.ipv4.conf.all.send_redirects: 0
      net.ipv4.conf.default.send_redirects: 0
      net.ipv4.conf.all.rp_filter: 0
      net.ipv4.conf.default.rp_filter: 0

  # nginx, always run by `nobody`, with one port and one group for each KEM x signature pair.
  server:
    <<: *lab
    container_name: pqtls-${PQTLS_RUN:-demo}-server
    command: ${PQTLS_COMMAND:-pqtls-demo server}
    cap_add: [NET_ADMIN] # Routes and offloads.
    sysctls: *end

networks:
  lab:
    internal: true
    driver_opts:
      com.docker.network.driver.mtu: 9000 # The ceiling; each link sets its own.
    labels:
      pqtls.run: ${PQTLS_RUN:-demo}
