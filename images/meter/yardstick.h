/* A fixed piece of work, whose time tells how fast the host is at this moment.
 *
 * It uses none of the software under test, or a slower OpenSSL would excuse itself. Changing the
 * work makes stored yardsticks incomparable with new ones, so it needs a new format version. */
#ifndef PQTLS_YARDSTICK_H
#define PQTLS_YARDSTICK_H

/* Does the work once, in about 0.05 ms, and returns the calling thread's CPU time for it. */
long yardstick_ns(void);

#endif
