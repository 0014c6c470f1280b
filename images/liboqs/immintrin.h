/* Stands in for the compiler's header while liboqs is compiled. Hundreds of files include it, and
 * parsing its AVX-512 part takes longer than compiling most of them. This leaves that part out
 * where it is not enabled; the compiled code is the same. */
#ifdef __AVX512F__
#include_next <immintrin.h>
#else
#define _IMMINTRIN_H_INCLUDED
// clang-format off
#include <x86gprintrin.h>
#include <smmintrin.h>
#include <wmmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
// clang-format on
#endif
