/* For code that follows a recipe, and is compiled both into the BPF program and for user space. */
#pragma once

#define TK_WALK_INLINE static inline __attribute__((always_inline))
/* Keeps the compiler from proving a mask needless. */
#define TK_WALK_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
