#include "source/notes.h"

#include "source/inbox.h"

#define MOST_NOTES 1000000

static struct tk_inbox inbox = TK_INBOX_CLOSED;

static struct tk_source *open_notes(__attribute__((unused)) const struct tk_source_setup *setup,
                                    __attribute__((unused)) struct tk_error *err)
{
	return tk_inbox_open(&inbox, (struct tk_source_metric){ 0 });
}

void tk_notes_add(enum tk_event_type type, const struct tk_note *note)
{
	if (tk_inbox_is_open(&inbox))
		tk_inbox_add(&inbox, tk_event_new_note(type, 0, gettid(), note), MOST_NOTES);
}

void tk_notes_after_fork(void)
{
	tk_inbox_after_fork(&inbox);
}

const struct tk_source_ops tk_source_notes = {
	.open = open_notes,
	.close = tk_inbox_close,
	.collect = tk_inbox_collect,
};
