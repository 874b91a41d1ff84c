/* The fields, in the order of process_event() in perf's builtin-script.c:
 *
 *   comm pid/tid [cpu] misc tod time: period event: flags trace addr weight ip sym+off (dso) regs
 *
 * Names can hold spaces and numbers, so a heading is read outwards from its time or its event. With
 * neither to go by, the widths that perf pads to tell one number from another. */
#include "format/script_line.h"

#include "base/clock.h"

#define MOST_WORDS 24
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16

struct words {
	struct tk_slice line;
	struct tk_slice at[MOST_WORDS];
	size_t len;
};

/* The next word at or after `from`, which is empty at the end. */
static struct tk_slice word_from(const char *from, const char *end)
{
	while (from < end && tk_is_space(*from))
		from++;
	const char *to = from;
	while (to < end && !tk_is_space(*to))
		to++;
	return tk_slice_between(from, to);
}

static size_t digits_at(struct tk_slice word, size_t from)
{
	size_t to = from;

	while (to < word.len && tk_is_digit(word.at[to]))
		to++;
	return to - from;
}

static bool is_number(struct tk_slice word)
{
	return word.len && digits_at(word, 0) == word.len;
}

static bool is_hex(struct tk_slice word)
{
	for (size_t i = 0; i < word.len; i++) {
		if (!tk_is_hex_digit(word.at[i]))
			return false;
	}
	return word.len && word.len <= ADDRESS_WIDTH;
}

static bool is_time(struct tk_slice word)
{
	if (word.len < 4 || word.at[word.len - 1] != ':')
		return false;
	size_t whole = digits_at(word, 0);
	return whole && (word.at[whole] == '.' || word.at[whole] == ',') &&
	       whole + digits_at(word, whole + 1) + 2 == word.len;
}

static bool is_id(struct tk_slice word)
{
	return is_number(word) || tk_slice_is(word, "-1");
}

static bool is_task(struct tk_slice word)
{
	bool has_two = memchr(word.at, '/', word.len);

	return is_id(tk_slice_take(&word, '/')) && (!has_two || is_id(word));
}

static bool is_cpu(struct tk_slice word)
{
	return tk_slice_drop_prefix(&word, "[") && tk_slice_drop_suffix(&word, "]") &&
	       (is_number(word) || tk_slice_is(word, "-01"));
}

static bool is_event(struct tk_slice word)
{
	return word.len > 1 && word.at[word.len - 1] == ':' && *word.at != '[';
}

static bool is_made_of(struct tk_slice word, const char *letters)
{
	for (size_t i = 0; i < word.len; i++) {
		if (!strchr(letters, word.at[i]))
			return false;
	}
	return true;
}

/* With the spaces that pad it, but for one that ends the field before it. */
static size_t width_of(const struct words *words, size_t i)
{
	const char *start = i ? tk_slice_end(words->at[i - 1]) + 1 : words->line.at;

	return (size_t)(tk_slice_end(words->at[i]) - start);
}

static bool is_address(const struct words *words, size_t i)
{
	return width_of(words, i) >= ADDRESS_WIDTH + !i && is_hex(words->at[i]);
}

static bool is_padded_period(const struct words *words, size_t i)
{
	return is_number(words->at[i]) && width_of(words, i) >= PERIOD_WIDTH && !is_address(words, i);
}

/* Reads the first `count` words, from the last back to the thread's name. */
static void read_task(const struct words *words, size_t count, bool has_tid,
                      struct tk_heading *heading)
{
	const struct tk_slice *at = words->at;

	if (count >= 2 && at[count - 2].len == 10 && at[count - 2].at[4] == '-' &&
	    is_made_of(at[count - 1], "0123456789:."))
		count -= 2;
	if (count >= 2 && !tk_is_digit(*at[count - 1].at) && is_made_of(at[count - 1], "KUHGgMESp") &&
	    (is_cpu(at[count - 2]) || is_task(at[count - 2]) || !has_tid))
		count--;
	count -= count && is_cpu(at[count - 1]);
	if (count && has_tid && is_task(at[count - 1])) {
		struct tk_slice rest = at[--count];
		struct tk_slice first = tk_slice_take(&rest, '/');

		heading->tid = rest.len ? rest : first;
		heading->pid = rest.len ? first : rest;
	}
	if (count)
		heading->thread = tk_slice_between(at[0].at, tk_slice_end(at[count - 1]));
}

static void read_after_time(const char *from, const char *end, struct tk_heading *heading)
{
	struct tk_slice word = word_from(from, end);
	struct tk_slice next = word_from(tk_slice_end(word), end);

	if (is_number(word) && (is_event(next) || tk_slice_end(word) - from < ADDRESS_WIDTH)) {
		heading->period = tk_script_decimal(word);
		from = tk_slice_end(word);
		word = next;
	}
	if (is_event(word)) {
		heading->event = (struct tk_slice){ word.at, word.len - 1 };
		from = tk_slice_end(word);
	}
	heading->rest = tk_slice_between(from, end);
}

static bool follows_number(const struct words *words, size_t i)
{
	return i && (is_task(words->at[i - 1]) || is_cpu(words->at[i - 1]));
}

static void read_untimed(const struct words *words, bool has_tid, struct tk_heading *heading)
{
	size_t count = 0;

	/* A name in the first column is padded just as an address is, and can look like one. */
	while (count < words->len && !is_address(words, count) &&
	       !(is_event(words->at[count]) && follows_number(words, count)))
		count++;
	if (count < words->len && is_event(words->at[count])) {
		heading->rank = TK_HEADING_EVENT;
		count++;
	}
	const char *end = tk_slice_end(words->line);
	const char *last = count ? tk_slice_end(words->at[count - 1]) : words->line.at;
	/* A line of so many words, with neither an event nor an address, has no fields after them. */
	heading->rest = tk_slice_between(count == MOST_WORDS && !heading->rank ? end : last, end);
	if (count && is_event(words->at[count - 1])) {
		count--;
		heading->event = (struct tk_slice){ words->at[count].at, words->at[count].len - 1 };
	}
	if (count && is_padded_period(words, count - 1))
		heading->period = tk_script_decimal(words->at[--count]);
	read_task(words, count, has_tid, heading);
}

void tk_script_read_heading(struct tk_slice line, bool has_tid, struct tk_heading *heading)
{
	const struct tk_slice none = { line.at, 0 };
	const char *end = tk_slice_end(line);
	struct words words;

	*heading = (struct tk_heading){ TK_HEADING_BARE, none, none, none, none, 0, none, none };
	words.line = line;
	words.len = 0;
	for (struct tk_slice word = word_from(line.at, end); word.len && words.len < MOST_WORDS;
	     word = word_from(tk_slice_end(word), end)) {
		if (is_time(word)) {
			heading->rank = TK_HEADING_TIMED;
			heading->time = word;
			read_task(&words, words.len, has_tid, heading);
			read_after_time(tk_slice_end(word), end, heading);
			return;
		}
		words.at[words.len++] = word;
	}
	read_untimed(&words, has_tid, heading);
}

struct tk_slice tk_script_without_extras(struct tk_slice line)
{
	static const char *const starts[] = { " ABI:", " ilen: ", " insn: ", " IPC: ", "  0x" };

	for (size_t i = 0; i < TK_COUNT(starts) && !tk_slice_ends(line, ")"); i++) {
		const char *found = tk_slice_find(line, starts[i]);

		line = found ? tk_slice_between(line.at, found) : line;
	}
	const char *closed = line.len ? memrchr(line.at, ')', line.len) : NULL;
	if (closed && (tk_slice_find(line, " (/") || tk_slice_find(line, " ([")))
		line = tk_slice_between(line.at, closed + 1);
	return tk_slice_trim_end(line);
}

/* Data addresses and weights come before the frame and are padded alike, so it is the last. */
struct tk_slice tk_script_frame_in(const struct tk_heading *heading)
{
	struct tk_slice rest = tk_script_without_extras(heading->rest);
	const char *end = tk_slice_end(rest);
	const char *from = rest.at;
	const char *start = NULL;
	bool has_symbol = false;

	for (struct tk_slice word; (word = word_from(from, end)).len; from = tk_slice_end(word)) {
		bool is_padded = tk_slice_end(word) - from >= ADDRESS_WIDTH;
		bool is_first = from == rest.at && tk_slice_ends(rest, ")");

		if (!is_hex(word))
			has_symbol = start;
		else if ((is_padded || is_first) && (tk_slice_end(word) < end || !has_symbol))
			start = word.at;
	}
	return tk_slice_between(start ?: end, end);
}

/* The parenthesis that the last one closes, if a space comes before it. */
static const char *module_start(struct tk_slice text)
{
	const char *last = NULL;
	size_t depth = 0;

	for (size_t i = text.len; i-- > 1;) {
		depth += text.at[i] == ')';
		if (text.at[i] != '(')
			continue;
		bool is_apart = tk_is_space(text.at[i - 1]);
		if (!--depth)
			return is_apart ? text.at + i : NULL;
		last = last ?: is_apart ? text.at + i : NULL;
	}
	return last;
}

static void split_offset(struct tk_script_frame *frame)
{
	struct tk_slice name = frame->symbol;

	while (name.len && tk_is_hex_digit(name.at[name.len - 1]))
		name.len--;
	struct tk_slice offset = tk_slice_between(tk_slice_end(name), tk_slice_end(frame->symbol));
	if (offset.len && tk_slice_drop_suffix(&name, "+0x") && name.len) {
		frame->symbol = name;
		frame->offset = offset;
	}
}

bool tk_script_read_frame(struct tk_slice line, struct tk_script_frame *frame)
{
	const struct tk_slice unknown = tk_slice_of("[unknown]");
	struct tk_slice address = word_from(line.at, tk_slice_end(line));
	struct tk_slice rest = tk_slice_between(tk_slice_end(address), tk_slice_end(line));

	if (!is_hex(address))
		return false;
	*frame = (struct tk_script_frame){ address, unknown, { line.at, 0 }, unknown };
	frame->is_inlined =
		tk_slice_drop_suffix(&rest, " (inlined)") || tk_slice_drop_suffix(&rest, "\t(inlined)");
	const char *module = tk_slice_ends(rest, ")") ? module_start(rest) : NULL;
	if (module && (!frame->is_inlined || module[1] == '/')) {
		frame->module = tk_slice_between(module + 1, tk_slice_end(rest) - 1);
		tk_slice_drop_suffix(&frame->module, " (deleted)");
		rest = tk_slice_between(rest.at, module - 1);
	}
	/* An old perf prints an empty name where it has none, and the scripts show that as a space. */
	if (rest.len)
		frame->symbol = tk_slice_trim(rest).len ? tk_slice_trim(rest) : tk_slice_of(" ");
	split_offset(frame);
	return true;
}

uint64_t tk_script_decimal(struct tk_slice digits)
{
	uint64_t value = 0;

	for (size_t i = 0; i < digits.len && tk_is_digit(digits.at[i]); i++)
		value = value * 10 + (uint64_t)(digits.at[i] - '0');
	return value;
}

uint64_t tk_script_hex(struct tk_slice digits)
{
	uint64_t value = 0;

	for (size_t i = 0; i < digits.len && tk_is_hex_digit(digits.at[i]); i++)
		value = value << 4 | (uint64_t)((digits.at[i] & 0xf) + (digits.at[i] > '9' ? 9 : 0));
	return value;
}

uint64_t tk_script_time_ns(struct tk_slice time)
{
	uint64_t ns = tk_script_decimal(time) * TK_SECOND;
	uint64_t unit = TK_SECOND;

	for (size_t i = digits_at(time, 0) + 1; i < time.len && tk_is_digit(time.at[i]); i++)
		ns += (uint64_t)(time.at[i] - '0') * (unit /= 10);
	return ns;
}
