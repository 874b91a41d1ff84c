/* How takibi's threads get a CPU in time. Each call is a request, most of which need CAP_SYS_NICE,
 * and does what it can. Any thread. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* With more threads than this, one of the usual priority can wait seconds for a CPU. */
size_t tk_crowd_size(void);

/* Gives a thread the largest share of a CPU. A tid of 0 is the calling thread. */
void tk_ask_for_high_priority(pid_t tid);

/* The same for the calling thread, which is also woken promptly, as polling needs. */
void tk_ask_to_be_on_time(void);

/* In a crowd even that can take longer than the kernel's rings last. This puts the calling thread
 * before all ordinary ones. */
void tk_ask_for_real_time(void);
