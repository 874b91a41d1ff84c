#include "runtime/patterns.h"

#include "base/text.h"

bool tk_command_has(const char *word, const char *const *patterns)
{
	for (const char *rest = word; *rest; rest += strspn(rest, " ;&|")) {
		int len = (int)strcspn(rest, " ;&|");
		char part[4096];

		snprintf(part, sizeof(part), "%.*s", len, rest);
		if (tk_matches_any(tk_basename(part), patterns))
			return true;
		rest += len;
	}
	return false;
}

bool tk_script_mentions(struct tk_reader file_start, const char *text)
{
	return file_start.len > 2 && memcmp(file_start.data, "#!", 2) == 0 &&
	       memmem(file_start.data, file_start.len, text, strlen(text));
}
