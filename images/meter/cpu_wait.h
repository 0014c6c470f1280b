#ifndef PQTLS_CPU_WAIT_H
#define PQTLS_CPU_WAIT_H

/* How long the calling thread has been runnable without a CPU, since it began. It is -1 on a
 * kernel without CONFIG_SCHED_INFO. */
long cpu_wait_ns(void);

#endif
