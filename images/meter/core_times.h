#ifndef PQTLS_CORE_TIMES_H
#define PQTLS_CORE_TIMES_H

/* Summed over the CPUs that the calling thread may use, in steps of a hundredth of a second. */
struct core_times {
    long idle_us;
    long interrupts_us;
    long stolen_us; /* By a hypervisor, for its other guests. */
};

struct core_times core_times(void);

#endif
