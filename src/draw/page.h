/* The profile as the viewer's data: what the files that write it share. viewer/html/profile.js
 * describes that JSON. Each of these writes members of its object, with a comma before each. One
 * thread at a time. */
#pragma once

#include "base/numbering.h"
#include "format/format.h"
#include "format/json.h"

#define TK_PAGE_LONGEST_LINE 300

/* The page has only the rows that its samples lead to, under numbers of its own. */
struct tk_page {
	const struct tk_profile *profile;
	const struct tk_write_options *options;
	struct tk_lens lens; /* of the event that the page opens with */
	struct tk_numbering frames;
	struct tk_numbering functions;
	struct tk_numbering files;
	struct tk_numbering labels;
	struct tk_map instructions; /* their numbers plus 1, by location */
	struct tk_embedded embedded;
};

/* In page_code.c. The first fills `instructions`, and the second is for once all is numbered. */
bool tk_page_write_instructions(struct tk_page *page, FILE *out);
void tk_page_write_files(struct tk_page *page, FILE *out);

/* In page_samples.c: the events, the duration, and the heap over time. */
bool tk_page_write_events(struct tk_page *page, FILE *out, struct tk_error *err);
