/* Takes turns, one after the other: decides when each attempt may start. */
#ifndef PQTLS_TURNS_H
#define PQTLS_TURNS_H

#include "lanes.h"

/* Stops early once `limit_us` have passed or the capture is full, but takes the first turn in any
 * case. `taken` counts those dealt with. When it returns, every connection is over; or, if the
 * last turn has a patience, all that remain are stragglers or are closing. */
bool turns_take(struct client *client, const struct turn *turns, long count, long limit_us,
                long *taken);

#endif
