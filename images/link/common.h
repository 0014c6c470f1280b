// What the emulator and the probe share: clocks, punctual waking, and lines of numbers.
#ifndef PQTLS_LINK_COMMON_H
#define PQTLS_LINK_COMMON_H

#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

int64_t timespec_ns(struct timespec time);
int64_t clock_ns(clockid_t clock);

// Asks the scheduler to wake this process on time, as far as that needs no privilege.
void be_punctual(void);

// Waits for one of `watched`, or until `until_ns` on the monotonic clock. INT64_MAX is for ever.
void wait_until(struct pollfd *watched, size_t count, int64_t until_ns);

// Reads a line of exactly `count` numbers from 0 to 2^53. False at the end of the input.
bool read_numbers(double *numbers, size_t count);

struct in_addr parse_address(const char *text);

// Prints to standard output, unbuffered.
__attribute__((format(printf, 1, 2))) void answer(const char *format, ...);

#endif
