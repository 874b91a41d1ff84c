/* Each line is "START SIZE name", with the numbers in hex. */
#include "base/util.h"
#include "runtime/jit/register.h"

#define LONGEST_NUMBERS 48

static void read_line(struct tk_jit_register *names, const char *line, size_t len,
                      uint64_t since_ns)
{
	struct tk_jit_entry entry = { .time_ns = since_ns };
	char numbers[LONGEST_NUMBERS];
	char *end;

	len -= len && line[len - 1] == '\r';
	snprintf(numbers, sizeof(numbers), "%.*s", (int)TK_MIN(len, sizeof(numbers)), line);
	entry.mem_addr = strtoull(numbers, &end, 16);
	entry.size = strtoull(end, &end, 16);
	size_t gap = strspn(end, " \t");
	size_t start = (size_t)(end - numbers) + gap;
	if (gap)
		tk_jit_register_add(names, entry, line + start, len - start);
}

size_t tk_jit_read_perf_map(struct tk_jit_register *names, struct tk_reader bytes,
                            uint64_t since_ns)
{
	size_t used = 0;

	for (const uint8_t *end;
	     used < bytes.len && (end = memchr(bytes.data + used, '\n', bytes.len - used));) {
		size_t len = (size_t)(end - bytes.data) - used;

		read_line(names, (const char *)bytes.data + used, len, since_ns);
		used += len + 1;
	}
	return used;
}
