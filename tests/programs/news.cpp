// Each form of new allocates twice, and keeps the second. One that cannot throws through the hooks.
#include <cstdlib>
#include <new>

template <int size, int alignment = 8> struct alignas(alignment) Block {
	char bytes[size];
};

static void *volatile sink;

template <typename Type> static inline __attribute__((always_inline)) Type *keep(Type *block)
{
	sink = block;
	return block;
}

#define TWICE(name, free, call) \
	extern "C" __attribute__((noinline)) void name() \
	{ \
		free keep(call); \
		keep(call); \
	}

TWICE(by_new, delete, new Block<1000>)
TWICE(by_array, delete[], new char[2000])
TWICE(by_nothrow, delete, new (std::nothrow) Block<3000>)
TWICE(by_aligned, delete, (new Block<4096, 256>))
TWICE(by_aligned_array, delete[], (new (std::nothrow) Block<1024, 256>[5]))

int main(int argc, char **)
{
	try {
		keep(new char[static_cast<size_t>(argc) << 60]);
		return 1;
	} catch (const std::bad_alloc &) {
	}
	by_new();
	by_array();
	by_nothrow();
	by_aligned();
	by_aligned_array();
}
