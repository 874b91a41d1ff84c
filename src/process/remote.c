#include "process/remote.h"

#include "base/util.h"
#include "process/thread.h"

#define LOWEST_MEM_ADDR 4096

static size_t read_process(const struct tk_remote *remote, uint64_t mem_addr, uint8_t *bytes,
                           size_t len)
{
	size_t done = 0;

	for (size_t got = 1; got && done < len; done += got)
		got = tk_read_memory(remote->pid, mem_addr + done, bytes + done, len - done);
	if (done < len && remote->insists)
		return tk_read_protected_memory(remote->pid, mem_addr, bytes, len);
	return done;
}

struct tk_remote tk_remote_of(pid_t pid)
{
	return (struct tk_remote){ read_process, pid };
}

bool tk_remote_read(const struct tk_remote *remote, uint64_t mem_addr, void *bytes, size_t len)
{
	if (mem_addr >= LOWEST_MEM_ADDR && remote->read(remote, mem_addr, bytes, len) == len)
		return true;
	memset(bytes, 0, len);
	return false;
}

uint64_t tk_remote_word(const struct tk_remote *remote, uint64_t mem_addr)
{
	uint64_t word;

	tk_remote_read(remote, mem_addr, &word, sizeof(word));
	return word;
}

const char *tk_remote_string(const struct tk_remote *remote, uint64_t mem_addr, char *text,
                             size_t size)
{
	text[mem_addr < LOWEST_MEM_ADDR ? 0
	                                : remote->read(remote, mem_addr, (uint8_t *)text, size - 1)] =
		'\0';
	return text;
}
