#include "process/command_line.h"

#include <sys/auxv.h>

#include "base/text.h"
#include "base/util.h"

#define OMISSION "…"

static void add_word(struct tk_buffer *text, const char *word, size_t len)
{
	const char *quote = !len || strcspn(word, " \t\n") < len ? "'" : "";

	tk_buffer_add_string(text, quote);
	for (size_t i = 0; i < len; i++)
		tk_buffer_add(text, word[i] == '\n' || word[i] == '\t' ? " " : &word[i], 1);
	tk_buffer_add_string(text, quote);
}

void tk_describe_command(struct tk_buffer *text, char *const *words, bool keeps_all)
{
	bool was_kept = true;

	for (char *const *word = words; *word; word++) {
		bool is_kept = keeps_all || access(*word, F_OK) == 0;

		if (word == words) {
			/* By mistake it can be a whole command line in quotes, or VARIABLE=VALUE. */
			add_word(text, *word, is_kept ? strlen(*word) : strcspn(*word, " \t\n="));
			continue;
		}
		if (is_kept || was_kept)
			tk_buffer_add_string(text, is_kept ? " " : " " OMISSION);
		if (is_kept)
			add_word(text, *word, strlen(*word));
		was_kept = is_kept;
	}
}

const char *tk_own_program_name(void)
{
	return tk_basename((const char *)(uintptr_t)getauxval(AT_EXECFN) ?: "");
}
