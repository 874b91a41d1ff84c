#include "base/spill.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/util.h"

#define MOST_IN_MEMORY (32 * TK_MIB)
/* The kernel caches a file in pieces as large as its writes, and maps a whole piece at a touch. */
#define LARGEST_WRITE (64 * TK_KIB)

void tk_spill_clear(struct tk_spill *spill)
{
	if (spill->mapped)
		munmap(spill->mapped, spill->stored);
	if (spill->stored)
		tk_close(&spill->fd);
	tk_buffer_clear(&spill->tail);
	*spill = (struct tk_spill){ 0 };
}

/* /tmp is often memory. */
static const char *folder(void)
{
	return getenv("TMPDIR") ?: "/var/tmp";
}

static bool store(struct tk_spill *spill, struct tk_error *err)
{
	const uint8_t *bytes = spill->tail.data;
	size_t left = spill->tail.len;

	spill->stored += left;
	spill->tail.len = 0;
	for (ssize_t done; left; bytes += done, left -= (size_t)done) {
		if ((done = TEMP_FAILURE_RETRY(write(spill->fd, bytes, TK_MIN(left, LARGEST_WRITE)))) <= 0)
			return tk_fail(err, errno, "cannot keep a copy in %s", folder());
	}
	return true;
}

bool tk_spill_relieve(struct tk_spill *spill, struct tk_error *err)
{
	if (spill->tail.failed)
		return tk_fail_memory(err);
	if (!spill->stored &&
	    (spill->tail.len <= MOST_IN_MEMORY ||
	     (spill->fd = open(folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) < 0))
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
		tk_error_set(err, errno, "cannot map a copy in %s", folder());
		return NULL;
	}
	tk_close(&spill->fd);
	return spill->mapped = bytes;
}
