/* Stands in for the allocator, so that it sees what every library takes. glibc still does the work,
 * and an unwatched call costs one test more. A block counts with the size that it was given. */
#include "span.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer stands in for the allocator itself. */
void heap_watch(struct heap *heap) {
    if (heap) {
        heap->peak_bytes = UNKNOWN;
    }
}
#else
void *real_malloc(size_t bytes) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t bytes) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t bytes) __asm__("__libc_memalign");
void real_free(void *block) __asm__("__libc_free");

static struct heap *watched;

void heap_watch(struct heap *heap) {
    watched = heap;
}

static void *gained(void *block) {
    if (watched) {
        watched->live_bytes += (long)malloc_usable_size(block);
        if (watched->live_bytes > watched->peak_bytes) {
            watched->peak_bytes = watched->live_bytes;
        }
    }
    return block;
}

static void *losing(void *block) {
    if (watched) {
        watched->live_bytes -= (long)malloc_usable_size(block);
    }
    return block;
}

void *malloc(size_t bytes) {
    return gained(real_malloc(bytes));
}

void *calloc(size_t count, size_t bytes) {
    return gained(real_calloc(count, bytes));
}

void *realloc(void *block, size_t bytes) {
    return gained(real_realloc(losing(block), bytes));
}

void *aligned_alloc(size_t alignment, size_t bytes) {
    return gained(real_memalign(alignment, bytes));
}

void *memalign(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment, bytes);
}

int posix_memalign(void **block, size_t alignment, size_t bytes) {
    *block = aligned_alloc(alignment, bytes);
    return *block ? 0 : ENOMEM;
}

void free(void *block) {
    real_free(losing(block));
}
#endif
