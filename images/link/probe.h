#ifndef PQTLS_LINK_PROBE_H
#define PQTLS_LINK_PROBE_H

#include <netinet/in.h>
#include <stdbool.h>

void play(bool is_client, struct in_addr peer, int server_port);

#endif
