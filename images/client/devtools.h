/* Chromium's process, and the DevTools protocol on its pipes. Each message is JSON, ended by a zero
 * byte. There is one browser, and one thread at a time uses it. */
#ifndef PQTLS_DEVTOOLS_H
#define PQTLS_DEVTOOLS_H

#include <stdbool.h>

enum { DEVTOOLS_VALUE_BYTES = 128 };

/* Returns once the browser has a page and has come to rest. */
bool devtools_start(void);
void devtools_stop(void);
/* Of all the browser's processes, in steps of 10 ms. */
long devtools_cpu_us(void);

/* The page's frame. */
const char *devtools_frame(void);
/* `parameters` is the inside of a JSON object. */
bool devtools_send(const char *method, const char *parameters);
/* The reply to the latest message. It returns NULL at `deadline_us`, when the descriptor `other`
 * can be read, or when the browser has ended; errno is then ETIMEDOUT, EAGAIN or EPIPE. */
const char *devtools_reply(long deadline_us, int other);
/* Copies the first value with this name, which must be a number or a string with no escapes. */
bool devtools_value(const char *reply, const char *name, char *value);

#endif
