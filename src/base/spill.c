#include "base/spill.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/util.h"

#define MOST_IN_MEMORY (256 * TK_KIB)

void tk_spill_clear(struct tk_spill *spill)
{
	if (spill->mapped)
		munmap(spill->mapped, spill->stored);
	if (spill->stored)
		tk_close(&spill->fd);
	tk_buffer_clear(&spill->tail);
	*spill = (struct tk_spill){ 0 };
}

/* A write beyond the limit brings SIGXFSZ. */
static bool may_store(const struct tk_spill *spill)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && tk_spill_len(spill) <= limit.rlim_cur;
}

/* For when no more can be written. */
static void take_back(struct tk_spill *spill)
{
	struct tk_buffer all = { 0 };

	all.failed = lseek(spill->fd, 0, SEEK_SET) != 0 || !tk_buffer_add_fd(&all, spill->fd);
	all.len = TK_MIN(all.len, spill->stored);
	tk_buffer_add(&all, spill->tail.data, spill->tail.len);
	tk_close(&spill->fd);
	tk_buffer_clear(&spill->tail);
	*spill = (struct tk_spill){ all, .stays_in_memory = true };
}

bool tk_spill_relieve(struct tk_spill *spill, struct tk_error *err)
{
	if (spill->tail.failed)
		return tk_fail_memory(err);
	if (spill->stays_in_memory || (!spill->stored && (spill->tail.len <= MOST_IN_MEMORY ||
	                                                  (spill->fd = tk_open_scratch()) < 0)))
		return true;
	if (may_store(spill) && tk_write_all(spill->fd, spill->tail.data, spill->tail.len)) {
		spill->stored += spill->tail.len;
		spill->tail.len = 0;
	} else {
		take_back(spill);
	}
	return !spill->tail.failed || tk_fail_memory(err);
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

void tk_spill_release_pages(const struct tk_spill *spill)
{
	size_t page_size = (size_t)getpagesize();

	if (spill->mapped)
		madvise(spill->mapped + page_size, spill->stored - page_size, MADV_DONTNEED);
}
