/* An allocator to be linked into memory.c. It never uses anything again. */
#include <stddef.h>
#include <unistd.h>

void *malloc(size_t size);
void free(void *block);

void *malloc(size_t size)
{
	return sbrk((intptr_t)((size + 15) & ~(size_t)15));
}

void free(__attribute__((unused)) void *block)
{
}
