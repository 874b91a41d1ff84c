#include <stdarg.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/say.h"

void tk_say(const char *format, ...)
{
	tk_auto_free char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	const char *indent = "takibi: ";
	for (char *rest = text, *line; (line = strsep(&rest, "\n")); indent = "        ") {
		fputs(indent, stderr);
		tk_text_write(stderr, line, TK_ESCAPE_PLAIN);
		fputc('\n', stderr);
	}
}

void tk_complain(const struct tk_error *err)
{
	tk_say("%s", err->message);
}

void tk_say_warnings(const struct tk_strings *warnings)
{
	for (uint32_t id = 1; id < tk_strings_count(warnings); id++)
		tk_say("warning: %s", tk_strings_get(warnings, id));
}

void tk_buffer_results(void)
{
	static char buffer[256 * TK_KIB];

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

bool tk_flush_results(struct tk_error *err)
{
	return (fflush(stdout) == 0 && !ferror(stdout)) ||
	       tk_fail(err, errno, "cannot write to standard output");
}

int tk_exit_with(const struct tk_error *err, int status)
{
	tk_complain(err);
	return status;
}
