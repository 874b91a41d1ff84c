/* How much of each recording in a store has gone to one backend. It is a file there, called
 * .takibi-sent-HASH, of slots that are written in place and used again: so it stays small, and
 * still takes entries when the disk is full. One thread at a time. */
#pragma once

#include "base/map.h"
#include "store/store.h"

/* In place of a count of samples. */
#define TK_JOURNAL_ALL UINT32_MAX

struct tk_journal_slot {
	uint64_t key; /* of the recording's name; 0 for a free slot */
	uint32_t done;
	uint32_t is_expired; /* it has been counted as too old to send */
};

/* Starts as { .fd = -1 }. */
struct tk_journal {
	int fd;
	char name[32];
	TK_VEC(struct tk_journal_slot) slots;
	struct tk_map by_key; /* to an index plus 1 */
};

/* It fails, with EWOULDBLOCK as the code, while another process has it open. */
bool tk_journal_open(struct tk_journal *journal, const struct tk_store *store,
                     const char *destination, struct tk_error *err);
void tk_journal_close(struct tk_journal *journal);
/* Writes its file anew if that is gone from the store. */
void tk_journal_restore(struct tk_journal *journal, const struct tk_store *store);

/* A zeroed one but for its key, if the recording is not known. */
struct tk_journal_slot tk_journal_get(const struct tk_journal *journal, const char *name);
/* False, with errno set, if it will be forgotten when this process ends. */
bool tk_journal_put(struct tk_journal *journal, struct tk_journal_slot slot);

/* Frees the slots of all but these. */
void tk_journal_keep(struct tk_journal *journal, const tk_store_entries *entries);
