#include "base/spill.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/util.h"

#define MOST_IN_MEMORY (32 * TK_MIB)

void tk_spill_clear(struct tk_spill *spill)
{
	if (spill->mapped)
		munmap(spill->mapped, spill->stored);
	if (spill->stored)
		tk_close(&spill->fd);
	tk_buffer_clear(&spill->tail);
	*spill = (struct tk_spill){ 0 };
}

static bool store(struct tk_spill *spill, struct tk_error *err)
{
	size_t len = spill->tail.len;

	spill->stored += len;
	spill->tail.len = 0;
	return tk_write_all(spill->fd, spill->tail.data, len) ||
	       tk_fail(err, errno, "cannot keep a copy in %s", tk_scratch_folder());
}

bool tk_spill_relieve(struct tk_spill *spill, struct tk_error *err)
{
	if (spill->tail.failed)
		return tk_fail_memory(err);
	if (!spill->stored &&
	    (spill->tail.len <= MOST_IN_MEMORY || (spill->fd = tk_open_scratch()) < 0))
		return true;
	return store(spill, err);
}

uint8_t *tk_spill_finish(struct tk_spill *spill, struct tk_error *err)
{
	if (!tk_spill_relieve(spill, err))
		return NULL;
	if (!spill->stored)
		return spill->tail.data;
	tk_buffer_clear(&spill->tail);
	void *bytes = mmap(NULL, spill->stored, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
	                   spill->fd, 0);
	if (bytes == MAP_FAILED) {
		tk_error_set(err, errno, "cannot map a copy in %s", tk_scratch_folder());
		return NULL;
	}
	tk_close(&spill->fd);
	return spill->mapped = bytes;
}
