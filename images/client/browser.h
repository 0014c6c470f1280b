/* An attempt that Chromium makes, on the attempt's socket: see ../browser/preload.c. */
#ifndef PQTLS_BROWSER_H
#define PQTLS_BROWSER_H

#include "connection.h"

/* Starts it, the first time. Its secrets will go to `*key_log`. Returns whether it runs. */
bool browser_start(FILE **key_log);
/* From the SYN to the end of the response. No two may overlap. */
bool browser_load(const struct connection *connection);

#endif
