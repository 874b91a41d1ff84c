/* allocs MIB: three functions allocate about that much each, in sizes from 16 B to 16 MiB, and keep
 * some of it. It prints what each allocated and kept. The last two run on threads of their own. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct work {
	size_t wanted, allocated, live, calls;
};

static void *volatile sink;

static inline __attribute__((always_inline)) void allocate(struct work *work, size_t least,
                                                           int doublings, size_t keeps_one_in)
{
	for (; work->allocated < work->wanted; work->calls++) {
		size_t size = (least << work->calls % doublings) + work->calls % 5 * 4;

		sink = NULL;
		void *volatile block = work->calls % 2 ? malloc(size) : realloc(sink, size);
		work->allocated += size;
		if (work->calls % keeps_one_in)
			free(block);
		else
			work->live += size;
	}
}

static __attribute__((noinline)) void *tiny(void *work)
{
	allocate(work, 16, 5, 13);
	return NULL;
}

static __attribute__((noinline)) void *medium(void *work)
{
	allocate(work, 1024, 9, 7);
	return NULL;
}

static __attribute__((noinline)) void *huge(void *work)
{
	allocate(work, 1 << 19, 6, 11);
	return NULL;
}

int main(int argc, char **argv)
{
	size_t bytes = (size_t)(strtod(argc > 1 ? argv[1] : "100", NULL) * (1 << 20));
	struct work works[] = { { bytes }, { 2 * bytes }, { 3 * bytes } };
	pthread_t threads[2];

	pthread_create(&threads[0], NULL, medium, &works[1]);
	pthread_create(&threads[1], NULL, huge, &works[2]);
	tiny(&works[0]);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	printf("{\"alloc\": {\"tiny\": %zu, \"medium\": %zu, \"huge\": %zu},\n", works[0].allocated,
	       works[1].allocated, works[2].allocated);
	printf("\"live\": {\"tiny\": %zu, \"medium\": %zu, \"huge\": %zu},\n", works[0].live,
	       works[1].live, works[2].live);
	printf("\"alloc-objects\": {\"tiny\": %zu, \"medium\": %zu, \"huge\": %zu}}\n", works[0].calls,
	       works[1].calls, works[2].calls);
	return 0;
}
