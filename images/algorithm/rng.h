/* For a submission that comes without NIST's rng.h. */
#include <nistseedexpander.h>

int randombytes(unsigned char *out, unsigned long long size);
