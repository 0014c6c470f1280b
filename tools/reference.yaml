# The prose of docs/reference.md. `make generate` adds the lists that the code holds.
page: |
  # Reference

  <!-- `make generate` writes this page. Edit tools/reference.yaml, or the help texts in the code. -->

  This page lists the [commands](#commands), their [exit statuses](#exit-statuses), the [make targets](#make-targets),
  the [environment variables](#environment-variables), the [scenario keys](#scenario-keys) and the [columns](#columns) of
  every table. The [glossary](glossary.md) explains the terms.

  ## Commands

  `make` installs the command as `.venv/bin/pqtls`. `pqtls COMMAND --help` prints the texts below, and `pqtls --version`
  prints the version. Tables go to standard output, and progress and messages go to standard error.
  Both [fit the terminal](guides/terminal.md).

  $commands

  ## Exit statuses

  | Status | Meaning |
  |---|---|
  | 0 | The command did its work. An `unsupported` cell does not change that. |
  | 1 | A cell, a bench's measurement or the handshake of `deploy` failed; a [rule](guides/ci.md) was missed; or `compare` found a regression, a new failure or what `--fail-on` names. |
  | 2 | The input was wrong or a prerequisite is missing, and the message says what to do. `doctor` exits with 2 if a check fails. |
  | 130 | The command was interrupted. A run, a capacity run or a bench prints the command that resumes it. |

  `pqtls openssl` exits with OpenSSL's own status.

  ## Make targets

  A target first sets up the Python environment if that is missing. `make scenario` then calls `pqtls run`, and the other
  targets in the table below call the command of their own name. Each option becomes one flag.

  $make_targets

  There are four more options. `DRY_RUN=1` and `ALL_ROWS=1` add `--dry-run` and `--all-rows` to `make scenario`. With
  `make benchmark`, `ONLY=` names the [benchmarks](benchmarks.md) to run. `PYTHON=` chooses the interpreter of a new `.venv`.

  An option counts only on make's command line, and never in the environment. make refuses an option that it does not know.

  ## Environment variables

  | Variable | Effect |
  |---|---|
  | `XDG_CACHE_HOME` | pqtls keeps its cache in the folder `pqtls` under this one. The default is `~/.cache`. |
  | `PQTLS_ENGINE` | `docker` or `podman`. Without it, pqtls uses Docker if that is installed, and otherwise Podman. |
  | `DOCKER_HOST` | Chooses the container engine, as it does for the `docker` command. |
  | `http_proxy`, `https_proxy`, `all_proxy`, `no_proxy` | pqtls passes them on to the image's build, in lower or upper case. |
  | `CARGO_HTTP_CAINFO`, `SSL_CERT_FILE` | The first of these that names a file gives the CA bundle that the build's downloads trust. See [Installing](guides/install.md). |
  | `TMPDIR` | An [archive](guides/archive.md#reading-an-archive) is unpacked there while a command reads it. |
  | `PQTLS_SYSFS` | The bench looks for [energy meters](method/energy.md#meters) in this folder instead of `/sys`. |

  ## Scenario keys

  $scenario_keys

  ## Columns

  A column's name includes its unit: `_ms` and `_us` are milliseconds and microseconds, and `_uj` is microjoules. A share
  goes from 0 to 1. **An unknown value is empty, never zero.** [The result files](guides/results.md) and
  [the bench's result files](guides/bench-results.md) say what one row of each file stands for. `pqtls plot` and
  `pqtls table` take these columns, and [some that they derive](guides/figures.md#the-columns).

  $columns

# An introduction for each mapping of testbed/scenario/files/model.py. A key is listed only once.
scenario:
  Scenario: |
    These are the keys at the top level of a [scenario file](guides/scenarios.md). A flag of `pqtls run` replaces its key.
  Group: |
    ### Keys of a group of pairs

    An entry of `pairs` is a [group](guides/scenarios.md#groups). It takes `description`, `kems`, `sigs`, `links`, `sweep`,
    `client_sigs` and the key of every other axis, each written as at the top level. It may also list its pairs:
  Pairs: |
    An entry of that list, or of `exclude`, takes only `kems` and `sigs`.
  Selector: |
    ### Keys of a selector

    An entry of `kems`, `sigs` or `client_sigs` can be a mapping, which [selects](guides/scenarios.md#choosing-algorithms) the
    algorithms that meet all of its conditions.
  Link: |
    ### Keys of a link

    An entry of `links` can be a mapping. `_up` means from the client to the server, and `_down` the other way.
    [Links](guides/links.md#parameters) gives each parameter's range and default.
  Sweep: |
    ### Keys of a sweep

    `sweep` takes every key of a link except `name` and `base`, and makes a [variant of every link](guides/scenarios.md#sweeps)
    for each value.
  Range: |
    Give the values as a list, or as a range with these keys:
  Chain: |
    ### Keys of your own chain

    An entry of `chains` can be a mapping, which names [your own files](guides/chains.md#your-own-chain). The flags for
    the first three keys are `--chain`, `--chain-key` and `--chain-root`. An entry of `client_chains` takes the same keys.
  Server: |
    ### Keys of your own server

    `server` takes an address, or a mapping. The flags for its keys are `--server`, `--server-name`, `--ca`,
    `--client-cert` and `--client-key`. See [Your own server](guides/own-server.md).

# Every name in a group must be a column of each of its `tables`, and every column must be in a
# group. `*` stands for any start of a name. The axes describe themselves.
columns:
  - title: The axes of a cell
    tables: [summary.csv, handshakes.csv, compare --csv, predict --csv, predict --device --csv, budget --csv, capacity/capacity.csv, compare --csv of capacity runs]
    about: >-
      Modes and chains have their full names, such as `mutual:ed25519+resumed` and `web:rsa2048`. `sessions` is `none` for a full
      handshake that is issued no ticket, and a resumed one has `tickets` unless you asked for `cache`. With `--server`, `sessions`
      and the chains stay at their defaults, and `ticket_bytes` shows what that server did.
    columns: axes

  - title: The link as numbers
    tables: [summary.csv, handshakes.csv, capacity/capacity.csv]
    about: >-
      They say what the link was asked to add, and not what was measured. Between two hosts, or to your own server, the real path
      comes on top. With your own server and no link, they are empty. Older runs get them when they are read.
    columns:
      rtt_ms: The round-trip time. It is 0 on an unshaped link.
      loss loss_up: The share of packets that are lost, from 0 to 1, towards the client and towards the server.
      rate_kbit rate_up_kbit: The rate limit in kbit/s, towards the client and towards the server. It is empty if there is none.

  - title: A cell and its outcome
    tables: [summary.csv, handshakes.csv]
    columns:
      cell_id: >-
        The cell's name: `KEM-SIG`, then `+` and the value of each further axis, and then `@LINK`. Axes at their default are
        left out, so a new axis changes no old id. Examples are `mlkem768-falcon512` and `mlkem768-falcon512+resumed+100kB@4g`.
      server: >-
        The program that served the cell. In the lab, that is `nginx`, `go` or `rustls`, or `openssl s_server` for compressed
        certificates.
      offered_groups offered_key_shares chosen_group: >-
        The groups that the first ClientHello listed, those of them that had a key share, and the one that the
        handshake used. Spaces stand between the names, and GREASE values are left out. `summary.csv` has the commonest.
      client_hello_segments: The TCP segments, or over QUIC the datagrams, that the first ClientHello took. `summary.csv` has the median.
      http_status: The status with which [your own server](guides/own-server.md#the-http-status) answered `GET /`. The summary has the cell's highest. It is empty in the lab, where any but 200 fails.
      outcome reason: >-
        The [outcome](method/measuring.md#outcomes-and-time-limits), which is `ok` or `failed`, and the reason for any other
        than `ok`. A cell can also be `unsupported`, and an attempt [`disturbed`](method/measuring.md#disturbed-blocks).
      lanes: How many attempts were allowed to overlap, not counting [stragglers](method/measuring.md#lanes). `summary.csv` has the median.
      early_data_refused: >-
        With early data, this is 1 if the server refused it and the client sent its request again, and 0 otherwise. In
        `summary.csv`, it is the number of such attempts.

  - title: Bytes and packets
    tables: &wire [summary.csv, handshakes.csv, inspect --csv]
    about: >-
      In `summary.csv`, each is the median of the attempts that succeeded, and is empty unless most of them have it.
      [Decoding a capture](method/decoding.md) explains how they are read.
    columns:
      client_bytes server_bytes: >-
        The TLS record bytes that each side sent, from the first ClientHello through its own Finished. Record headers and
        ChangeCipherSpec count. NewSessionTicket messages, application data, early data and retransmissions do not. Over
        QUIC, they are the bytes of each side's CRYPTO streams over the same span.
      wire_bytes: The IP bytes seen at the client, in both directions, from its first packet until its Finished is first sent.
      round_trips: >-
        The length of the [longest causal chain](method/decoding.md#round-trips), within `handshake_ms`, of a packet from the
        client (data or an acknowledgement) and the server's data that it released. Computing, transmission and timers add
        none. It is empty where the capture cannot tell.
      retransmissions: >-
        The segments, in both directions and until the response, that were repeated, that fill a hole in the sequence, or that
        the capture shows to be [repeats of a lost one](method/decoding.md#repeats-that-leave-no-hole). Over QUIC, it counts
        such datagrams.
      server_segments: The server's TCP segments, or over QUIC its datagrams, that brought new bytes, through its Finished. Their number decides the round trips.
      certificates: How many certificates the server sent. It is empty if their message has 64 KiB or more.
      early_data_bytes: The records of early data, or over QUIC the 0-RTT packets, with their framing.
      application_bytes: The response with its HTTP header, before encryption. It is empty if the server pads its handshake. Over QUIC, it is the response's stream, with HTTP/3's frames.

  - title: Sizes that vary
    tables: [summary.csv]
    about: >-
      Falcon's and ECDSA's signatures vary in length. These are the least and the greatest value among the attempts that succeeded,
      so a larger sample may find a wider range. Both equal the median if a size is exact. Older runs get them when they are read.
    columns:
      client_bytes_min client_bytes_max server_bytes_min server_bytes_max: The range of each side's TLS bytes.
      wire_bytes_min wire_bytes_max: The range of `wire_bytes`, which also varies with acknowledgements and retransmissions.
      certificate_bytes_min certificate_bytes_max: The range of the server's Certificate message. It varies only if the server changes its chain.
      signature_bytes_min signature_bytes_max: The range of the signature in the server's CertificateVerify.

  - title: The whole connection
    tables: *wire
    about: >-
      In `summary.csv`, each is the mean of all `n` attempts, failed ones included, because bills add up. It is empty if any of them
      lacks it. See [The whole connection](method/decoding.md#the-whole-connection).
    columns:
      connection_bytes: >-
        The IP bytes seen at the client, in both directions, from the connection's first packet to its last. Tickets, the request,
        the response, acknowledgements, retransmissions and the close all count.
      connection_bytes_up connection_bytes_down: The part of them that the client sent, and the part that it received.

  - title: QUIC's datagrams
    tables: *wire
    about: >-
      They are empty over TCP. A datagram's size is that of its UDP payload. [QUIC](guides/quic.md) has examples. `summary.csv`
      has medians, as above.
    columns:
      client_datagrams server_datagrams: The datagrams that each side sent within the span of `wire_bytes`.
      padding_bytes: The padding in those datagrams, in both directions. It is PADDING frames, and any zeros after a datagram's last packet.
      quic_overhead_bytes: >-
        The rest of those datagrams, besides padding and the data of CRYPTO and STREAM frames. It is packet headers,
        authentication tags, frame headers, acknowledgements and Retry packets.
      first_flight_bytes: The datagrams in which the client first sent its ClientHello, with their padding. The server may answer with three times as much.
      retry_bytes: The server's Retry packets. It is 0 if there was none.
      padding_to_save_bytes: >-
        The `--padding` with which the server's messages would keep within the amplification limit, and so save a round trip.
        It is worked out from the capture. It is empty if they do so already, or if no padding would be enough. A window that is not known is taken as 12,000 bytes.

  - title: QUIC's stacks
    tables: [summary.csv]
    about: They are empty over TCP, and the server's are empty for your own server.
    columns:
      client_quic_stack server_quic_stack: Each end's QUIC library, with its version.
      client_window_bytes server_window_bytes: Each end's [initial congestion window](guides/quic.md#the-two-stacks).

  - title: Sizes of the handshake's messages
    tables: *wire
    about: >-
      A message's size includes its 4-byte header, but no record framing. A message that occurs twice is summed, and one that
      a complete handshake lacks is 0. `summary.csv` has medians, as above.
    columns:
      client_hello_bytes hello_retry_bytes server_hello_bytes: ClientHello, HelloRetryRequest and ServerHello.
      encrypted_extensions_bytes certificate_request_bytes: EncryptedExtensions and CertificateRequest.
      certificate_bytes client_certificate_bytes: The server's and the client's Certificate, or CompressedCertificate where that takes its place.
      certificate_verify_bytes client_certificate_verify_bytes: The server's and the client's CertificateVerify.
      server_finished_bytes client_finished_bytes: Each side's Finished.
      ticket_bytes end_of_early_data_bytes: NewSessionTicket and EndOfEarlyData.
      client_key_share_bytes server_key_share_bytes: All the key shares within that side's hellos.
      certificate_key_bytes certificate_signature_bytes: The leaf's public key and its issuer's signature, within the server's Certificate.
      signature_bytes: The signature within the server's CertificateVerify.

  - title: Times and code points of one connection
    tables: [handshakes.csv, inspect --csv]
    about: >-
      Every time comes from the capture on the client. [How a run measures](method/measuring.md#the-figures) shows them in a
      diagram. `tcp_ms` and the five phases after it add up to `first_byte_ms`. Over QUIC there is no SYN, and the times that
      count from it start when the client begins to make its key share. Only a run knows that moment, so `inspect` leaves them empty.
    columns:
      tcp_ms: From the first SYN to the SYN-ACK. It is empty over QUIC.
      handshake_ms: From the first packet of the ClientHello until the client has first sent all of its Finished. Papers usually give this figure.
      connect_ms: From the first SYN to that same moment. It includes the client's key generation, which comes after TCP connects.
      first_byte_ms: From the first SYN to the first byte of the response.
      last_byte_ms: From the first SYN until the whole response has arrived.
      client_hello_ms: The phase from the SYN-ACK until the first segment of the ClientHello leaves. Over QUIC, it is the client's own time until its first datagram.
      server_hello_ms: The next phase, until all of the final ServerHello has arrived.
      server_flight_ms: The next phase, until all of the server's messages have arrived, through its Finished.
      client_finish_ms: The next phase, until the client has first sent all of its Finished.
      response_ms: The last phase, until the first byte of the response. It is negative if the answer to early data arrives before the client's Finished leaves.
      group cipher_suite: The code points in the final ServerHello, in decimal.
      signature_scheme client_signature_scheme: The code points in the server's and the client's CertificateVerify, in decimal.
      listed_groups: How many groups the server lists in EncryptedExtensions.
      alert: The number of the first alert from either side, other than `close_notify`.
      client_port server_port start_s: The ports, and the time of the first SYN in seconds since 1970. Use them to find the connection in its capture.

  - title: Why a handshake took that long
    tables: *wire
    about: >-
      The seven parts add up to the [primary time](method/measuring.md#the-primary-time), or in `summary.csv` to its median.
      For `inspect`, they add up to `connect_ms`, or over QUIC to `handshake_ms`. [The method](method/why.md) says how each is found.
    columns:
      why_link_ms: Waiting for round trips, including TCP's own and any jitter.
      why_transmission_ms: Putting bytes on the link, queueing and pacing.
      why_client_ms why_server_ms: The part of that end's computing which the handshake had to wait for.
      why_cpu_wait_ms: An end being ready to run, but having no CPU. It is empty if neither end measured that.
      why_loss_ms: Retransmissions, their timers, and a congestion window that loss has shrunk.
      why_unexplained_ms: Whatever remains.
      why: The cause of each extra round trip, in words.

  - title: The state of the hosts
    tables: *wire
    about: They come from the [readings](guides/devices.md) around an attempt's block, so `inspect` leaves them empty.
    columns:
      throttled under_voltage emulated: >-
        1 if either host was throttled, short of power or emulated, and 0 if neither was. A cell has 1 if any of its attempts
        has, and 0 only if all of them have.
      client_temperature_c server_temperature_c: The highest temperature that was read on that host, in degrees Celsius.

  - title: One attempt
    tables: [handshakes.csv]
    columns:
      block: The number of the folder under `evidence/` that holds this attempt.
      attempt: Its number within the cell, from 1. Warm-ups and disturbed attempts are numbered too.
      round: The [round](method/measuring.md#turns) in which its turn came, from 1.
      warmup: 1 for a warm-up, which counts in no statistic, and 0 otherwise.
      failure: >-
        How it failed: `timeout`, `error` (the client gave up) or `proof` (the capture disagreed). The value `disturbed` is not
        a failure of the cell.
      gave_up: 1 if pqtls gave the cell up after this attempt, and 0 otherwise.
      client_cpu_ms: The CPU time of the client's thread from key generation to its Finished, including the kernel's work in sending.
      server_cpu_ms: The server's CPU time for one whole connection, including the request and the close. It is the mean over the attempt's turn.
      client_wait_ms server_wait_ms: How long that end was ready to run but had no CPU, up to the primary time.
      client_yardstick_ms server_yardstick_ms: The CPU time of the [yardstick](method/measuring.md#the-hosts-part), a fixed piece of work that shows that host's speed.

  - title: A cell's statistics
    tables: [summary.csv]
    about: >-
      A timed-out attempt counts as slower than every finished one in the times that it never reached. A percentile is empty
      if it falls on such an attempt, or if the sample is too small for it. See [Statistics](method/statistics.md).
    columns:
      "n": The number of attempts, including failed ones, but without warm-ups and disturbed attempts.
      failures failure_rate: How many of those failed, and their share.
      disturbed: How many attempts were disturbed and measured again.
      primary_time: The name of the [time by which the cell is judged](method/measuring.md#the-primary-time).
      "*_p50": The median.
      "*_p95 *_p99": The 95th and 99th percentiles.
      "*_p50_low *_p50_high *_p95_low *_p95_high *_p99_low *_p99_high": >-
        The ends of that percentile's 95 % interval, which allows for the host's speed changing during the run. They are empty
        if the run has too few stretches.
      "*_p25 *_p75": The quartiles. They show the spread of the attempts, and are not an interval.
      span_s stretches: The time from the cell's first attempt to its last, and the number of [stretches](method/statistics.md#stretches) on which its intervals rest.
      share_over_1s: >-
        The share of connections that had a `connect_ms` over 1,000, or that timed out before connecting. It is empty if some
        timed out at a limit of under a second.
      deadline_ms: The run's [deadline](method/statistics.md#deadlines). It and the next three are empty without `--deadline`.
      share_over_deadline: >-
        The share of all `n` attempts that did not reach the cell's primary time by the deadline. A failed attempt misses it. It is
        empty if some attempt timed out before the deadline, and so may still have met it.
      share_over_deadline_low share_over_deadline_high: >-
        The ends of that share's 95 % interval, which is never narrower than the exact binomial one. They are empty if the run has
        too few stretches and the host's speed could change the share.
      flagged_share: The share of attempts that were made while a host was [throttled or short of power](guides/devices.md#flags).
      compressed_estimate_bytes: For a chain that OpenSSL cannot compress, an [estimate](guides/modes.md#compressed) of what `certificate_bytes` would be if it could.
      client_kem_implementation server_kem_implementation client_sig_implementation server_sig_implementation: The provider that ran each algorithm at each end.
      warnings: The [warnings about the cell](method/statistics.md#warnings-about-a-cell).

  - title: A server's capacity
    tables: [capacity/capacity.csv]
    about: >-
      [Server capacity](guides/capacity.md) has an example, and [its method](method/capacity.md) explains the turns. Unless it says
      otherwise, a figure is the median of the turns that count towards the rate.
    columns:
      cell_id server outcome reason primary_time server_kem_implementation server_sig_implementation: As in `summary.csv`.
      cores p99_limit_ms: The cores that the server had, and the limit on the p99 of the cell's primary time.
      handshakes_per_s handshakes_per_s_low handshakes_per_s_high: >-
        The highest rate that was sustained within that limit, with its 95 % interval. Unless `limited_by` is `server`, it is only a
        lower bound on what the server can do. It is 0 if even the lightest load missed the limit.
      limited_by: Which gave out first, of `server`, `client` and `link`.
      server_cpu_ms server_cpu_ms_low server_cpu_ms_high: The server's CPU time for one connection under load, with its 95 % interval. That covers TCP, the handshake and one request.
      cpu_estimate_per_s: An estimate of the server's rate, which is its cores divided by that CPU time. It takes no account of the limit.
      cores_needed: The cores for the load that `--rate` named last. They come from the rate, or from that estimate if the rate is a lower bound.
      server_memory_bytes: By how much the server's memory grows for each handshake that waits for the client's Finished. The kernel's sockets are not in it.
      client_bytes server_bytes: The TLS bytes of a handshake, as in `summary.csv`. They are the medians of the captured sample.
      up_bytes_per_s down_bytes_per_s: The IP bytes that the server receives and sends each second at that rate. They are the rate times the median captured connection.
      idle_ms: The median primary time of connections that come one at a time.
      client_cpu_ms: The generator's CPU time for one connection. Its shortcuts make that less than a real client's.
      server_busy_share client_busy_share link_busy_share: >-
        The work that a turn gave the server's cores, the generator's cores and the link's busier direction, as a share of the turn's
        length. It can be a little over 1. The link's is empty if it has no rate.
      server_yardstick_ms: The time of a fixed piece of work on the server's core, which tells of the host's speed.
      n proved: The connections of all the cell's turns, and how many of them were captured and proved.
      turns disturbed stretches: The turns that count towards the rate, those that were set aside for stolen time, and the stretches of time behind the interval.
      warnings: What puts the cell's figures in doubt, with the remedy.

  - title: Latency against load
    tables: [capacity/load.csv]
    columns:
      cell_id: As above.
      load_share: The step, as a share of the cell's rate. Each turn counts for the nearest step, and 0 is one connection at a time. It is empty if the rate is 0.
      offered_per_s: The median rate of the step's turns.
      turns n failures: Those turns, their connections, and how many of those got no response.
      latency_ms_p50 latency_ms_p99: The median of the turns' own percentiles. The p99 is empty if no turn had 100 connections.

  - title: A capacity run's turns
    tables: [capacity/turns.csv]
    columns:
      cell_id block: The cell, and the folder under `capacity/evidence/` that holds the turn.
      kind: "[What the turn was for](method/capacity.md#a-cells-turns). Only those of the kind `search` can count towards the rate."
      start_s span_s: Its start in seconds since 1970, and the time over which its connections arrived.
      n offered_per_s failures: Its connections, their rate, and how many got no response.
      latency_ms_p50 latency_ms_p99 over_limit: Percentiles of the primary time from when each connection was due, and how many missed the limit.
      kept_up passed: 1 if its queue did not grow, and 1 if it also kept within the limit.
      broken: 1 if a connection failed in a way that no load explains. The cell then fails.
      late_share: Among the slowest tenth of its connections, the share of their waiting that was for the generator to begin them.
      connection_ms: The time of its fastest connection, to the end of the response.
      server_cpu_ms client_cpu_ms server_busy_share client_busy_share server_yardstick_ms server_memory_bytes: As above, for this turn.
      server_other_share stolen_share: The share of the server's cores that other work took, and the share of either end's that a hypervisor did.
      client_bytes server_bytes: The TLS bytes of its last handshake, by the generator's own count.

  - title: A capacity run's captured sample
    tables: [capacity/samples.csv]
    columns:
      cell_id block client_port server_port: The cell, and where the connection is in the evidence.
      outcome reason: "`ok` if every proof from the wire holds. Otherwise `failed`, with the reason."
      group signature_scheme cipher_suite client_bytes server_bytes: As in `handshakes.csv`.
      up_bytes down_bytes: The IP bytes of the whole connection, from the client and from the server.

  - title: A bench's figures
    tables: [bench/operations.csv, bench/handshakes.csv, bench/suites.csv]
    about: "[How the bench measures](method/bench.md) gives the method."
    columns:
      host: The host's name in `bench.json`, which is `local`, or the SSH host without the user. An emulated host has its architecture added.
      outcome reason: "`ok`, or `failed` with the reason. A failed job has one row with no figures. That of a failed profile is in `operations.csv`."
      "n": The number of timed calls, without warm-ups.
      mean_us median_us stddev_us min_us max_us: Statistics of a call's elapsed time.
      cv: The standard deviation divided by the mean.
      p25_us p75_us p95_us p99_us: Percentiles of the time. p95 needs 20 calls, and p99 needs 100.
      median_us_low median_us_high: The ends of the median's [95 % interval](guides/bench.md#intervals). They are empty if there are too few stretches.
      turns span_s stretches: >-
        The number of turns in which the calls were made, the time from the first to the last, and the number of stretches of
        time on which the interval rests. `stretches` is empty in format 1, whose intervals are the older kind.
      turn_spread: The range of the turns' medians, as a share of the median. It grows with the number of turns.
      yardstick_us: The yardstick's median time in those turns.
      cycles instructions: The medians of a call, in user space, if the host has counters.
      stack_bytes heap_bytes: The peak of each within one call. In `operations.csv`, they are measured with messages of 32 bytes, of each size that `--message` chose and, except for slow signers, of 1 MB.
      energy_uj dram_uj: The [energy](method/energy.md) of one call above idle, and DRAM's part of it.
      power_w: The mean power above idle while the call runs, which is the meter's figure or that of `--power`. A microcontroller has its whole power here.
      idle_w: The host's idle power at about that time. Only a meter gives it.
      energy_with_idle_uj: >-
        The energy of one call with the idle power included, which is `power_w` plus `idle_w`, times `mean_us`. It is empty without
        a meter. For a microcontroller it equals `energy_uj`.
      energy_basis: "`measured` or `estimate`, for both `energy_uj` and `power_w`. It is empty if they are."
      energy_note: The meter, the estimate's formula, or the reason why a meter gave nothing.
      throttled under_voltage emulated: 1 if the [host](guides/devices.md) was in that state during the job, and 0 if it was not.
      disturbed: 1 if the job had its core for less than 90 % of the time in a quarter of its turns or of the meter's loops, or if a turn was paused in all three tries.
      repeated_turns: How many turns were [disturbed](guides/bench.md#disturbed-turns) and measured again.

  - title: What a bench's row is about
    tables: [bench/operations.csv, bench/profile.csv, bench/turns.csv, bench/samples.csv.gz, compare --csv of benches]
    about: >-
      Turns, samples and comparisons also cover the kinds `handshake` and `suite`. For those, `algorithm` joins the names with
      `+`, and `operation` is the side.
    columns:
      host: As above.
      kind algorithm: "`kem`, `sig` or `aead`, and the algorithm's name. RSA's names are both KEMs and signatures, so select by both columns. The AEADs are `aes256gcm`, `chacha20poly1305` and `asconaead128`."
      implementation: One of the bench's [implementations](guides/bench.md#implementations). A microcontroller has `pqclean`, `mbedtls`, `mbedtls+pqclean` for a hybrid, or `own`.
      operation: >-
        `keygen`, `encaps` or `decaps` for a KEM; `keygen`, `sign` or `verify` for a signature; and `seal` or `open` for an AEAD.
        The implementations `openssl` and `provider` also have `import`, which reads a public key.

  - title: A bench's operations
    tables: [bench/operations.csv]
    columns:
      message_bytes: The size of the message, which is 32, 1,000, 32,000, 1,000,000 or [one that `--message` chose](guides/bench.md#message-sizes). It is empty for an operation that takes no message.
      code: The code that really ran, such as `liboqs 0.13.0, AVX2`.
      in_tls: 1 for the implementation that handshakes and suites use. Each algorithm has exactly one, even if TLS cannot carry it.
      public_key_bytes secret_key_bytes ciphertext_bytes signature_bytes: The raw sizes, or the median of a size that varies. An AEAD's ciphertext includes its tag.
      family nist_level status: These come from the [table of algorithms](guides/algorithms.md#columns), and are empty for an AEAD.

  - title: Only a microcontroller's operations
    tables: [bench/operations.csv]
    about: >-
      These are empty for a Linux host. An [emulated microcontroller](guides/microcontrollers.md) has rows only in this table and
      among the samples. Its `host` is the target's name, `emulated` is 1, and its times are its counted `cycles` at its clock. Its
      calls are independent and take no turns, so the median's interval comes from their order, and the columns about turns are empty.
    columns:
      static_bytes: The RAM that the code's variables take, in `.data` and `.bss`.
      buffer_bytes: The keys, ciphertext or signature that the operation reads or writes, and the message if the operation copies it.
      ram_bytes: The sum of `stack_bytes`, `heap_bytes`, `static_bytes` and `buffer_bytes`.
      flash_bytes all_flash_bytes: The flash that the operation takes when it is linked alone, with its hashing, and that all three operations take together.
      fits: 1 if the operation fits the chip's RAM and flash. A row with 0 keeps its figures and the outcome `ok`, and `reason` says what overflows.
      ram_over_bytes flash_over_bytes: By how much the operation exceeds the chip's RAM and its flash. Each is 0 if that one is large enough.
      rejections_mean rejections_max: The mean and the largest number of candidates that ML-DSA rejected for one signature. Other operations have none.

  - title: A bench's handshakes and suites
    tables: [bench/handshakes.csv, bench/suites.csv]
    columns:
      kem sig: The two algorithms.
      side: "`client`, `server` or `both`. `both` is the sum of the two in each exchange, and has no memory figures."
      sent_bytes received_bytes: The median size of that side's TLS records or a suite's messages, without TCP or IP headers. For `both`, each is the total.
      radio_estimate_uj: The bytes that the side sent and received, times `--radio`.
      kem_implementation sig_implementation kem_code sig_code: What ran each algorithm. A code is the `code` of `operations.csv`, and is empty if the algorithm has no row there.

  - title: Only a bench's handshakes
    tables: [bench/handshakes.csv]
    columns:
      kem_us sig_us: The time of the side's KEM and signature operations, as the sum of their medians in `operations.csv`.

  - title: Only a bench's suites
    tables: [bench/suites.csv]
    columns:
      protocol: Always `not TLS`.
      aead message_bytes: The suite's cipher, and the size of the message that it seals, which is 1,000 or one that `--message` chose.

  - title: A bench's profiles
    tables: [bench/profile.csv]
    columns:
      code: As in `operations.csv`.
      function samples share: A function's name, how many of the profiler's samples fell in it, and their share of the operation's samples.
      part: "The function's group: `hashing`, `AES`, `NTT`, `FFT`, `sampling`, `arithmetic`, `coding`, `packing`, `memory` or `other`."

  - title: A bench's turns
    tables: [bench/turns.csv]
    columns:
      message_bytes: As in the row that the turn belongs to.
      round: The turn's round on its host, from 1. Join the turns of two rows on it to compare them in pairs.
      at_s: The time at which the turn ended, in seconds since 1970.
      n median_us yardstick_us: The number of the turn's calls, their median time, and the yardstick's time.

  - title: A bench's samples
    tables: [bench/samples.csv.gz]
    columns:
      message_bytes: As in the row that the call belongs to.
      time_us cycles instructions: The figures of one call. The rows are in the order of the calls.
      rejections: How many candidate signatures ML-DSA rejected in that call. Only a microcontroller's signing has it.

  - title: Comparing two runs
    tables: [compare --csv]
    about: >-
      The axes come from the new run, or from the old run if only that has the cell. A figure is empty if it falls on an attempt
      that timed out.
    columns:
      cell_id reason: As in `summary.csv`.
      verdict: One of the [verdicts](guides/compare.md#verdicts).
      old_link: The cell's link in the old run.
      old_n new_n: The number of attempts that finished or timed out.
      metric: The name of the time that `old_ms` and `new_ms` hold.
      old_ms new_ms change_ms change_percent: The two medians as measured, and the change from the old to the new.
      change_ms_low change_ms_high: The interval of that change.
      host_ms: The part of `change_ms` that the host explains. It is empty without a yardstick.
      left_ms left_ms_low left_ms_high: The rest of the change, and its interval. They are empty without a yardstick.
      old_bytes new_bytes change_bytes change_bytes_low change_bytes_high: The medians of `client_bytes` plus `server_bytes`, their change, and its interval.

  - title: Comparing two benches
    tables: [compare --csv of benches]
    columns:
      message_bytes reason: As in the bench's own row.
      verdict: One of the [verdicts](guides/bench.md#comparing-two-benches).
      old_n new_n: The number of timed calls.
      old_us new_us change_percent: The two medians, and the change from the old to the new.
      left_percent: The software's part, which is the change in the time relative to the yardstick's time.
      left_percent_low left_percent_high: The [interval](method/comparing.md#two-benches) of the software's part.
      host_percent: The rest of the change.
      yardstick_percent: The change in the yardstick's own time.

  - title: Comparing two capacity runs
    tables: [compare --csv of capacity runs]
    columns:
      cell_id reason: As in the new run, or else the old one.
      verdict: One of the [verdicts](guides/compare.md) of two runs. A lower rate is a regression.
      metric: The column that is compared. It is `cpu_estimate_per_s` if a rate was a lower bound. Where the link limited both runs, it is the rate, unless only that estimate has regressed.
      old_per_s new_per_s change_percent: Its two values, and the change from the old to the new.
      old_limited_by new_limited_by: What gave out in each run.
      host_percent: The part of the change that the host's speed explains.
      left_percent left_percent_low left_percent_high: The rest, with its 95 % interval.

  - title: Predictions
    tables: [predict --csv]
    about: The axes are those of the measured cell, except that `link` is the link that you asked about.
    columns:
      basis: "`prediction`; or `estimate`, in the rows that `--mtc` adds."
      certificate: "`measured` for the cell's own chain. `--mtc` adds [`mtc-landmark` and `mtc-standalone`](guides/predict.md#merkle-tree-certificates)."
      certificate_bytes: The size of the server's Certificate message, as measured or as estimated.
      assumes: What an estimate rests on.
      measured_cell_id: The unshaped cell that the prediction starts from.
      outcome reason: "`predicted`, or `not predicted` with the reason."
      predicted_round_trips predicted_server_segments predicted_handshake_ms predicted_connect_ms predicted_first_byte_ms predicted_last_byte_ms: The model's estimates of the measured columns with those names. Over QUIC, the segments are the datagrams with the server's messages.
      predicted_connection_bytes predicted_connection_bytes_up predicted_connection_bytes_down: >-
        The model's estimates of the whole connection's IP bytes, without loss. They are empty where `predicted_last_byte_ms` is.
      primary_time: The name of the time by which the cell is judged. Put `predicted_` before it to get the column with its prediction.
      initcwnd_to_save_one: >-
        The smallest initial window, set at both ends, that saves one round trip. It is empty if there is no extra round trip.
        No window can save the round trip of a HelloRetryRequest. It is empty over QUIC, as are the next two.
      initcwnd_to_save_all: The smallest initial window that saves all the extra round trips. Above about 44 segments, the peer's first receive window must be raised too.
      predicted_connect_ms_at_that_initcwnd: >-
        The predicted `connect_ms` with `initcwnd_to_save_all`. On a slow link it is no shorter, because the link was still
        transmitting during the extra round trip.
      padding_to_save_bytes: >-
        Over QUIC, the `--padding` that keeps the server's flight within the amplification limit. It is empty unless the model
        finds that this saves a round trip on this link.
      predicted_connect_ms_at_that_padding: The predicted `connect_ms` with that padding. On a slow link it can be longer, because the padding takes time to send.
      ignores: "`loss` and `jitter`, if the link has them."
      warnings: Any doubt about the row, such as an emulated or throttled host.

  - title: A device's handshake
    tables: [predict --device --csv]
    about: "[A handshake on a microcontroller](guides/device-handshake.md) explains how the figures are made, and what they leave out."
    columns:
      basis: Always `prediction`.
      host emulated: The bench's host that is the client, and 1 if it was emulated, as every microcontroller is.
      measured_cell_id: The unshaped cell that gives the bytes and the server's computing.
      outcome reason: "`predicted`, or `not predicted` with the reason. A handshake that does not fit the chip is predicted, and its reason says by how much."
      time_ms: From the SYN to the end of the response, with each operation at its median.
      computing_ms waiting_ms: The two parts of `time_ms`. The device computes, or else it waits for the link and the server.
      tail_ms: "`time_ms` with each operation at its tail."
      connect_ms round_trips: The model's estimates of the measured columns with those names.
      energy_uj computing_uj radio_uj: The energy, and its two parts. It is empty if one of them is unknown.
      energy_basis radio_basis: "`estimate` if there is any energy, and the radio's figure with its source."
      ram_bytes ram_peak_at: A chip's peak RAM, and the operation during which it is reached.
      flash_bytes: The most flash that a chip needs for these operations. Code that algorithms share is counted for each.
      fits: 1 if the chip has that RAM and flash, and 0 if it surely does not. It is empty if only the sum of the algorithms' flash is too large.
      client_bytes server_bytes: Those of the measured cell.
      ble_frames lora_sf7_frames lora_sf12_frames: The [frames](guides/advice.md#frames) that those bytes fill.
      ignores: "`loss` and `jitter`, if the link has them."
      warnings: Any doubt about the row.

  - title: A month's budget
    tables: [budget --csv]
    about: "There is a row for each choice on each device. [A device's month](guides/budget.md) explains how the figures are made. A month has 30 days."
    columns:
      choice: The choice's name. It is a cell's id without `resumed`.
      host emulated: The bench's host that is the device, and 1 if it was emulated. Without a bench both are empty, and the run's client is the device.
      post_quantum: "`wholly`, `partly` or `no`, by the KEM and by every signature, the client's and the issuers' too."
      outcome reason: "`ok`; `failed` or `unsupported`, as one of its cells is; or `missing`, with the flags that measure the cell. The reason of an `ok` choice says what the chip lacks."
      fits: "`yes`, `no`, `unsettled` if the sample cannot tell, or `unknown` if a figure is. It is empty with no limit, or if the outcome is not `ok`."
      within_cap within_energy within_deadline within_chip: The same for one limit, or for the chip's RAM and flash.
      fits_every_s: The shortest interval at which the choice keeps to the cap and the energy limit. It is empty if it misses the deadline or overflows the chip, which no interval cures.
      cap_every_s energy_every_s: The shortest interval for that limit alone. The cap's goes by `monthly_bytes_high`.
      every_s resumed_share monthly_connections: The interval and the share that were given, and the connections that they make in a month.
      cap_bytes max_energy_j deadline_ms max_missed_share: The limits.
      monthly_bytes monthly_bytes_low monthly_bytes_high: The expected `connection_bytes` of a month, with the 95 % interval.
      monthly_bytes_up monthly_bytes_down: Their two directions.
      missed_share missed_share_low missed_share_high: The share of connections that miss the deadline, with the device's computing, and the 95 % interval.
      monthly_missed monthly_missed_low monthly_missed_high: The same as a count.
      monthly_energy_j monthly_computing_j monthly_radio_j: The energy, and its two parts. It is empty if one of them is unknown.
      energy_basis computing_basis radio_basis: "`estimate` if there is any energy, and the input of each part."
      baseline: The choice that this one is compared with.
      bytes_over_baseline energy_over_baseline extra_monthly_missed: Two ratios to the baseline, and a difference from it.
      full_cell_id resumed_cell_id full_n resumed_n: The two cells, and their attempts. One is empty if its share is 0.
      full_bytes resumed_bytes: That cell's mean `connection_bytes`.
      full_time resumed_time: The time that the deadline is held against. It is the latest primary time of the choices on that link.
      full_missed_share resumed_missed_share: The share of that cell's connections that miss it.
      full_computing_ms resumed_computing_ms: The device's mean computing for one connection. Without a bench, it is the CPU time of the run's client.
      warnings: Any doubt about the row, and why a figure is unknown.

  - title: An inspected connection
    tables: [inspect --csv]
    about: These take the place of a run's axes.
    columns:
      connection: The connection's number. Connections are numbered in the order of their first packets.
      client server: That end's address and port.
      server_name: The name in the ClientHello. Control characters are escaped, and a name that a spreadsheet would run as a formula gets an apostrophe in front.
      protocol: The TLS version that the server chose, or `QUIC`, `DTLS` or a method of EAP. It is just `TLS` if pqtls read no answer.
      kem sig: The names of the group and of the server's signature scheme.
      outcome: One of the [outcomes](guides/inspect.md#outcomes-and-missing-figures).
      transport: It is `tcp` or `quic`, and empty for any other protocol.
      note: What is missing and why, and any doubt about an algorithm's name.

  - title: An audit
    tables: [audit --csv]
    columns:
      check: The name of one of [the checks](guides/audit.md#the-checks).
      verdict: "`pass`, `warn` or `fail`. A check that could not be made never passes."
      detail: What was found. Unless the check passed, `Remedy:` and a remedy follow.

  - title: The list of algorithms
    tables: [list --csv]
    columns:
      kind name family nist_level status: These come from the [table of algorithms](guides/algorithms.md#columns).
      code_point: The number that the provider gives the algorithm in TLS, in hexadecimal.
      implementation: The provider that runs it.
      note: A warning for readers of its results.
      half_status: For a hybrid, the status of its post-quantum half.
      public_key_bytes output_bytes: The size of its public key, and of its ciphertext or largest signature. They are empty for a classical signature.
