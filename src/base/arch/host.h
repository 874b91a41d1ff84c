/* Choosing among the tables that each CPU has. All of them compile on every host. */
#pragma once

/* The one of NAME_x86_64 and NAME_aarch64 that is for the CPU which we run on. Any other CPU only
 * reads profiles, and none of its code gets as far as using the first. */
#ifdef __aarch64__
#define TK_OF_HOST(name) (&name##_aarch64)
#else
#define TK_OF_HOST(name) (&name##_x86_64)
#endif

#if defined(__x86_64__) || defined(__aarch64__)
#define TK_CAN_RECORD 1
#else
#define TK_CAN_RECORD 0
#endif
