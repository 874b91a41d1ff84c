#include "cli/io/progress.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/util.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ERASE_TO_END "\033[K"

/* 0 if nothing is to be drawn. */
static int terminal_width(void)
{
	const char *kind = getenv("TERM");
	struct winsize size;

	if ((kind && strcmp(kind, "dumb") == 0) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
		return 0;
	/* It fails for a terminal that is not ours to control, where there is no background. */
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return foreground > 0 && foreground != getpgrp() ? 0 : size.ws_col ?: 80;
}

static void draw(struct tk_progress_line *line, const char *text)
{
	int width = terminal_width();
	int len = (int)TK_MAX(strlen(text), strlen(line->shown));

	if (!width || strcmp(text, line->shown) == 0)
		return;
	if (line->shares_terminal)
		fprintf(stderr, SAVE_CURSOR "\033[%dG%*.*s" RESTORE_CURSOR, TK_MAX(width - len, 1),
		        TK_MIN(len, width - 1), width - 1, text);
	else
		fprintf(stderr, "\r%.*s" ERASE_TO_END, width - 1, text);
	fflush(stderr);
	snprintf(line->shown, sizeof(line->shown), "%s", text);
}

void tk_progress_show(struct tk_progress_line *line, const char *format, ...)
{
	char text[sizeof(line->shown)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	draw(line, text);
}

void tk_progress_erase(struct tk_progress_line *line)
{
	draw(line, "");
}
