#include "process/title.h"

#include <fcntl.h>

#include "base/slice.h"
#include "base/util.h"
#include "process/thread.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define LONGEST_WORD 40
/* As in "python3.11". More would be an id. */
#define MOST_DIGITS 3
/* As numbered in proc(5). */
#define STAT_ARGUMENTS_START 48

/* A user or a database is a word like any other, so only a list can tell what is safe to keep. */
static const char role_words[] =
	" acceptor agent api app apply arbiter archiver autovacuum background backend beat broker cache"
	" checkpointer child cleaner client cluster collector compactor consumer controller coordinator"
	" cron daemon dispatcher executor fetcher flusher fork forker gateway handler helper importer"
	" indexer io job launcher leader listener loader logger logical mailer main manager master mold"
	" monitor parallel parent poller pool process processor producer proxy queue reader reaper"
	" receiver renderer replication router runner scheduler sender server service slotsync spawner"
	" startup stats summarizer supervisor sync task walreceiver walsender walsummarizer walwriter"
	" watchdog watcher web worker writer ";

static bool is_role_word(struct tk_slice word)
{
	char key[LONGEST_WORD + 3];

	snprintf(key, sizeof(key), " %.*s ", (int)TK_MIN(word.len, LONGEST_WORD), word.at);
	return word.len && strcasestr(role_words, key);
}

static bool is_program_name(struct tk_slice word)
{
	size_t digits = 0;

	for (size_t i = 0; i < word.len; i++) {
		digits += tk_is_digit(word.at[i]);
		if (!strchr(i ? LETTERS DIGITS "._+-" : LETTERS, word.at[i]))
			return false;
	}
	return word.len && word.len <= LONGEST_WORD && digits <= MOST_DIGITS;
}

static void drop_last_colon(char *text)
{
	size_t len = strlen(text);

	if (len && text[len - 1] == ':')
		text[len - 1] = '\0';
}

/* It is never longer than the whole. */
static void find_role(struct tk_title *title)
{
	struct tk_slice rest = tk_slice_of(title->whole);
	struct tk_slice word = tk_slice_take(&rest, ' ');
	struct tk_slice program = word;
	bool has_colon = tk_slice_drop_suffix(&program, ":");

	if (!is_program_name(program))
		return;
	char *end = mempcpy(title->role, word.at, word.len);
	word = tk_slice_take(&rest, ' ');
	/* PostgreSQL puts the name of its cluster here, as in "postgres: 15/main: checkpointer". */
	if (has_colon && tk_slice_ends(word, ":"))
		word = tk_slice_take(&rest, ' ');
	for (; word.len; word = tk_slice_take(&rest, ' ')) {
		/* As in "worker[3]" or "worker-3". */
		struct tk_slice letters = { word.at, strspn(word.at, LETTERS) };

		if (!is_role_word(letters) ||
		    strspn(tk_slice_end(letters), DIGITS "[]#:_-") < word.len - letters.len)
			break;
		*end++ = ' ';
		end = mempcpy(end, letters.at, letters.len);
		if (letters.len < word.len)
			break;
	}
	drop_last_colon(title->role);
}

static size_t size_of_arguments(pid_t pid)
{
	tk_auto_close int fd = tk_proc_open(pid, "stat", O_RDONLY);
	char text[1024];
	char *rest = tk_reread(fd, text, sizeof(text)) ? strrchr(text, ')') : NULL;

	for (int field = 2; rest && field < STAT_ARGUMENTS_START; field++)
		rest = strchr(rest + 1, ' ');
	if (!rest)
		return SIZE_MAX;
	uint64_t start_mem_addr = strtoull(rest, &rest, 10);
	return start_mem_addr ? strtoull(rest, NULL, 10) - start_mem_addr : SIZE_MAX;
}

/* A program's first argument is its name or its path, and others follow at once. A title has
 * several words, or leaves padding where the arguments were, or runs on past their end. */
static bool is_title(pid_t pid, const char *text, size_t len)
{
	size_t first_len = strlen(text);
	size_t word_len = strcspn(text, " ");
	char name[TK_THREAD_NAME_SIZE];

	if (!word_len || memchr(text, '/', word_len))
		return false;
	/* A path such as "My Tools/build". */
	if (strchr(text, '/') && text[word_len - 1] != ':') {
		tk_proc_thread_name(pid, name);
		return strncmp(strrchr(text, '/') + 1, name, sizeof(name) - 1) != 0;
	}
	if (word_len < first_len)
		return true;
	for (size_t i = first_len; i < len; i++) {
		if (text[i] && text[i] != ' ')
			return false;
	}
	return len > first_len + 1 || first_len >= size_of_arguments(pid);
}

bool tk_title_read(pid_t pid, struct tk_title *title)
{
	tk_auto_close int fd = tk_proc_open(pid, "cmdline", O_RDONLY);
	char text[4 * TK_TITLE_SIZE];
	ssize_t len = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
	size_t used = 0;

	*title = (struct tk_title){ 0 };
	if (len <= 0)
		return false;
	text[len] = '\0';
	if (!is_title(pid, text, (size_t)len))
		return true;
	for (char *rest = text, *word; (word = strsep(&rest, " \t\r\n"));) {
		if (used + 1 + strlen(word) >= sizeof(title->whole))
			break;
		if (*word)
			used += (size_t)snprintf(title->whole + used, sizeof(title->whole) - used, "%s%s",
			                         used ? " " : "", word);
	}
	find_role(title);
	return true;
}

void tk_title_keep_common(char kept[TK_TITLE_SIZE], const char *other)
{
	size_t common = 0;

	for (size_t i = 0;; i++) {
		if (strchr(" :", kept[i]) && strchr(" :", other[i]))
			common = i;
		if (!kept[i] || kept[i] != other[i])
			break;
	}
	kept[common] = '\0';
	drop_last_colon(kept);
}
