#include "cli/input.h"

#include "cli/cli.h"
#include "format/format.h"

bool tk_input_read(struct tk_reading *reading, const char *name, struct tk_profile *profile,
                   struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	bool is_standard = strcmp(name, "-") == 0;

	if (!profile)
		return tk_fail_memory(err);
	if (!(is_standard ? tk_buffer_add_fd(&bytes, STDIN_FILENO)
	                  : tk_buffer_add_file(&bytes, name))) {
		tk_error_set(err, errno, "cannot read %s", name);
		if (err->code == ENOENT)
			tk_error_advise(err, "'takibi record -- COMMAND' makes a recording.");
		return false;
	}
	enum tk_read_result result = tk_format_read(profile, tk_buffer_reader(&bytes), err);
	if (result == TK_READ_WHOLE || (result == TK_READ_UNFINISHED && reading->is_quiet))
		return true;
	tk_error_wrap(err, "%s", is_standard ? "standard input" : name);
	if (result == TK_READ_FAILED || (result == TK_READ_DAMAGED && profile->samples.len <= 1))
		return false;
	reading->was_damaged |= result == TK_READ_DAMAGED;
	tk_say("%s%s\nWhat follows is from the part before that.",
	       result == TK_READ_UNFINISHED ? "warning: " : "", err->message);
	return true;
}
