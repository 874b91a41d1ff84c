/* System calls that newer CPUs, such as aarch64, have only in a later form. There each gets a
 * number that no call has. */
#pragma once

#include <limits.h>
#include <sys/syscall.h>

#ifndef SYS_open
#define SYS_open LONG_MAX
#define SYS_poll (LONG_MAX - 1)
#define SYS_select (LONG_MAX - 2)
#define SYS_epoll_wait (LONG_MAX - 3)
#define SYS_pause (LONG_MAX - 4)
#define SYS_vfork (LONG_MAX - 5)
#endif
