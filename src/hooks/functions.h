/* The functions that are hooked, as X(shape, name, group). A shape is a hook in allocators.c. */
#pragma once

enum tk_hooked_group {
	TK_HOOKED_MALLOC,
	TK_HOOKED_NEW,
	TK_HOOKED_MMAP,
	/* A program that finds one of these takes it that it has jemalloc. So they are only patched. */
	TK_HOOKED_OPTIONAL,
};

#define TK_HOOKED_OPERATORS(X, shape, one, array, rest) \
	X(shape, one##rest, NEW) \
	X(shape, array##rest, NEW)

/* clang-format off */
#define TK_EXPORTED_HOOKS(X) \
	X(malloc, malloc, MALLOC) \
	X(free, free, MALLOC) \
	X(calloc, calloc, MALLOC) \
	X(realloc, realloc, MALLOC) \
	X(posix_memalign, posix_memalign, MALLOC) \
	X(memalign, memalign, MALLOC) \
	X(memalign, aligned_alloc, MALLOC) \
	X(sized, valloc, MALLOC) \
	X(sized, pvalloc, MALLOC) \
	X(mmap, mmap, MMAP) \
	X(mmap, mmap64, MMAP) \
	X(munmap, munmap, MMAP) \
	X(mremap, mremap, MMAP) \
	TK_HOOKED_OPERATORS(X, sized, _Znw, _Zna, m) \
	TK_HOOKED_OPERATORS(X, sized, _Znw, _Zna, mRKSt9nothrow_t) \
	TK_HOOKED_OPERATORS(X, sized, _Znw, _Zna, mSt11align_val_t) \
	TK_HOOKED_OPERATORS(X, sized, _Znw, _Zna, mSt11align_val_tRKSt9nothrow_t) \
	TK_HOOKED_OPERATORS(X, free, _Zdl, _Zda, Pv) \
	TK_HOOKED_OPERATORS(X, free, _Zdl, _Zda, Pvm) \
	TK_HOOKED_OPERATORS(X, free, _Zdl, _Zda, PvRKSt9nothrow_t) \
	TK_HOOKED_OPERATORS(X, free, _Zdl, _Zda, PvSt11align_val_t) \
	TK_HOOKED_OPERATORS(X, free, _Zdl, _Zda, PvmSt11align_val_t) \
	TK_HOOKED_OPERATORS(X, free, _Zdl, _Zda, PvSt11align_val_tRKSt9nothrow_t)

#define TK_HOOKS(X) \
	TK_EXPORTED_HOOKS(X) \
	X(sized, mallocx, OPTIONAL) \
	X(realloc, rallocx, OPTIONAL) \
	X(free, dallocx, OPTIONAL) \
	X(free, sdallocx, OPTIONAL) \
	X(free, free_sized, OPTIONAL) \
	X(free, free_aligned_sized, OPTIONAL)
/* clang-format on */
