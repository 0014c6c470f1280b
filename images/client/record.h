/* The client's own record, client.csv: a row for each attempt. docs/results.md has its columns. */
#ifndef PQTLS_RECORD_H
#define PQTLS_RECORD_H

#include "attempt.h"

/* Write errors stay in the stream's flag, which is checked when it is closed. */
void record_header(FILE *file);
void record_attempt(FILE *file, size_t batch, long index, bool warmup, long batch_start_us,
                    const struct attempt *attempt, bool gave_up);

#endif
