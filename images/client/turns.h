/* Takes turns, one after the other: decides when each attempt may start. */
#ifndef PQTLS_TURNS_H
#define PQTLS_TURNS_H

#include "lanes.h"

/* Stops early once `limit_us` have passed or the capture is full, but takes the first turn in any
 * case. `taken` counts those dealt with. No attempt is in flight when it returns. */
bool turns_take(struct client *client, const struct turn *turns, long count, long limit_us,
                long *taken);

#endif
