/* Another process's memory, which can change or vanish between any two reads. Any thread, but one
 * at a time for each struct tk_remote. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Copies memory up to the first page that cannot be read, and returns how many bytes that was. */
size_t tk_read_memory(pid_t tid, uint64_t mem_addr, uint8_t *bytes, size_t len);

struct tk_remote {
	/* Copies up to the first byte that cannot be read, and returns how many that was. */
	size_t (*read)(const struct tk_remote *remote, uint64_t mem_addr, uint8_t *bytes, size_t len);
	pid_t pid;
	bool insists;    /* it also reads pages that their owner has protected, which is slower */
	pid_t other_tid; /* that reads go through once the first thread has exited; a read sets it */
};

/* While own_memory.h is open, a signal handler may use these. */
struct tk_remote tk_remote_of(pid_t pid);

/* False, with the bytes zeroed, unless all were read. */
bool tk_remote_read(const struct tk_remote *remote, uint64_t mem_addr, void *bytes, size_t len);

/* 0 if it cannot be read. */
uint64_t tk_remote_word(const struct tk_remote *remote, uint64_t mem_addr);

/* Reads a string, cut to fit. It is empty if it cannot be read. */
const char *tk_remote_string(const struct tk_remote *remote, uint64_t mem_addr, char *text,
                             size_t size);
