#include "process/thread.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/util.h"

/* As numbered in proc(5). */
enum stat_field {
	STATE = 3,
	MINOR_FAULTS = 10,
	CHILDREN_MINOR_FAULTS = 11,
	MAJOR_FAULTS = 12,
	CHILDREN_MAJOR_FAULTS = 13,
	USER_TICKS = 14,
	SYSTEM_TICKS = 15,
	CHILDREN_USER_TICKS = 16,
	CHILDREN_SYSTEM_TICKS = 17,
	THREADS = 20,
	START_TICKS = 22,
	MAPPED_BYTES = 23,
	CODE_START = 26,
	STACK_START = 28,
	CAUGHT_SIGNALS = 34,
	PROCESSOR = 39,
	FIELD_COUNT
};

int tk_thread_open(pid_t pid, pid_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "task/%d/%s", tid, name);
	return tk_proc_open(pid, path, O_RDONLY);
}

bool tk_reread(int fd, char *text, size_t size)
{
	ssize_t len = fd < 0 ? -1 : pread(fd, text, size - 1, 0);

	text[TK_MAX(len, 0)] = '\0';
	return len > 0;
}

bool tk_read_sched(int fd, struct tk_sched *sched)
{
	char text[80];
	char *rest = text;

	if (!tk_reread(fd, text, sizeof(text)))
		return false;
	sched->run_ns = strtoull(rest, &rest, 10);
	sched->delay_ns = strtoull(rest, &rest, 10);
	sched->slices = strtoull(rest, &rest, 10);
	return true;
}

bool tk_read_stat(int fd, struct tk_stat *stat)
{
	uint64_t tick_ns = TK_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	uint64_t fields[FIELD_COUNT] = { 0 };
	char text[1024];

	if (!tk_reread(fd, text, sizeof(text)))
		return false;
	const char *name = strchr(text, '(');
	char *rest = strrchr(text, ')');
	if (!name || !rest || rest < name || strlen(rest) < 3)
		return false;
	*stat = (struct tk_stat){ .state = rest[2] };
	memcpy(stat->name, name + 1, TK_MIN((size_t)(rest - name - 1), sizeof(stat->name) - 1));
	rest += 3;
	for (int i = STATE + 1; i < FIELD_COUNT; i++)
		fields[i] = strtoull(rest, &rest, 10);
	stat->cpu = (int)fields[PROCESSOR];
	stat->threads = fields[THREADS];
	stat->caught_signals = fields[CAUGHT_SIGNALS];
	stat->minor_faults = fields[MINOR_FAULTS];
	stat->major_faults = fields[MAJOR_FAULTS];
	stat->user_ns = fields[USER_TICKS] * tick_ns;
	stat->system_ns = fields[SYSTEM_TICKS] * tick_ns;
	stat->children_minor_faults = fields[CHILDREN_MINOR_FAULTS];
	stat->children_major_faults = fields[CHILDREN_MAJOR_FAULTS];
	stat->children_user_ns = fields[CHILDREN_USER_TICKS] * tick_ns;
	stat->children_system_ns = fields[CHILDREN_SYSTEM_TICKS] * tick_ns;
	stat->start_boot_ns = fields[START_TICKS] * tick_ns;
	stat->stack_top_mem_addr = fields[STACK_START];
	stat->program =
		fields[MAPPED_BYTES] ? tk_hash_bytes(&fields[CODE_START], 3 * sizeof(fields[0])) : 0;
	return true;
}

/* "running", or the call's number, its arguments if it is in one, sp and pc. */
bool tk_read_sleep_point(int fd, struct tk_sleep_point *sleep_point)
{
	char text[256];

	if (!tk_reread(fd, text, sizeof(text)))
		return false;
	*sleep_point = (struct tk_sleep_point){ .number = strtol(text, NULL, 10) };
	size_t count = 0;
	for (char *rest = text; (rest = strstr(rest, " 0x")); count++) {
		sleep_point->sp = sleep_point->pc;
		sleep_point->pc = strtoull(rest, &rest, 16);
		if (count < TK_COUNT(sleep_point->arguments))
			sleep_point->arguments[count] = sleep_point->pc;
	}
	sleep_point->is_in_call = count == TK_COUNT(sleep_point->arguments) + 2;
	errno = EAGAIN;
	return text[0] != 'r';
}

bool tk_read_process_stat(pid_t pid, struct tk_stat *stat)
{
	tk_auto_close int fd = tk_proc_open(pid, "stat", O_RDONLY);

	return tk_read_stat(fd, stat);
}
