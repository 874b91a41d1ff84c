#include "base/text.h"

#include <inttypes.h>

#include "base/util.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* RFC 3629, less what XML forbids. */
static size_t length_beyond_ascii(const unsigned char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0xa0, 0x800, 0x10000 };

	if (text[0] < 0xc0 || text[0] > 0xf4)
		return 0;
	size_t len = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
	uint32_t point = text[0] & (0x7fU >> len);
	for (size_t i = 1; i < len; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3f);
	}
	bool surrogate = point >= 0xd800 && point <= 0xdfff;
	if (point < smallest[len] || point > 0x10ffff || surrogate || (point | 1) == 0xffff)
		return 0;
	return len;
}

static bool is_printable_ascii(unsigned char c)
{
	return c >= 0x20 && c < 0x7f;
}

/* The length of the printable character at text, or 0. */
static size_t printable_length(const unsigned char *text)
{
	return is_printable_ascii(*text) ? 1 : length_beyond_ascii(text);
}

static const char *escape_of(unsigned char c, enum tk_escape escape)
{
	static const char *const escapes[][128] = {
		[TK_ESCAPE_JSON] = { ['"'] = "\\\"",
		                     ['\\'] = "\\\\",
		                     ['<'] = "\\u003c",
		                     ['>'] = "\\u003e" },
		[TK_ESCAPE_XML] = { ['"'] = "&quot;", ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;" },
	};

	return c < 128 ? escapes[escape][c] : NULL;
}

void tk_text_write_prefix(FILE *out, const char *text, size_t max_chars, enum tk_escape escape)
{
	const unsigned char *at = (const unsigned char *)text;
	const unsigned char *unwritten = at;

	for (; *at && max_chars; max_chars--) {
		/* Nearly every character is such, and this way takes half the time. */
		if (__builtin_expect(is_printable_ascii(*at) && !escape_of(*at, escape), true)) {
			at++;
			continue;
		}
		size_t len = printable_length(at);
		const char *substitute = len ? escape_of(*at, escape) : REPLACEMENT;

		if (substitute) {
			fwrite(unwritten, 1, (size_t)(at - unwritten), out);
			fputs(substitute, out);
			unwritten = ++at;
		} else {
			at += len;
		}
	}
	fwrite(unwritten, 1, (size_t)(at - unwritten), out);
}

void tk_text_write(FILE *out, const char *text, enum tk_escape escape)
{
	tk_text_write_prefix(out, text, SIZE_MAX, escape);
}

void tk_text_add_plain(struct tk_buffer *buffer, const char *text)
{
	for (size_t len; *text; text += len ?: 1) {
		len = printable_length((const unsigned char *)text);
		tk_buffer_add(buffer, len ? text : REPLACEMENT, len ?: strlen(REPLACEMENT));
	}
}

void tk_text_write_json(FILE *out, const char *text)
{
	fputc('"', out);
	tk_text_write(out, text, TK_ESCAPE_JSON);
	fputc('"', out);
}

void tk_text_write_json_lines(FILE *out, const char *text)
{
	fputc('"', out);
	for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
		tk_text_write_prefix(out, text, tk_text_length(text) - tk_text_length(end), TK_ESCAPE_JSON);
		fputs("\\n", out);
	}
	tk_text_write(out, text, TK_ESCAPE_JSON);
	fputc('"', out);
}

size_t tk_text_length(const char *text)
{
	size_t chars = 0;

	for (const unsigned char *at = (const unsigned char *)text; *at; chars++) {
		size_t len = printable_length(at);

		at += len ? len : 1;
	}
	return chars;
}

struct tk_short_text tk_grouped(uint64_t number)
{
	struct tk_short_text grouped = { 0 };
	char digits[24];
	int len = snprintf(digits, sizeof(digits), "%" PRIu64, number);
	char *out = grouped.text;

	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return grouped;
}

struct tk_short_text tk_bytes_text(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct tk_short_text result;
	double amount = (double)bytes;
	size_t unit = 0;

	while (amount >= 1023.5) {
		amount /= 1024;
		unit++;
	}
	snprintf(result.text, sizeof(result.text), "%.*f %s",
	         unit ? (amount < 9.995) + (amount < 99.95) : 0, amount, units[unit]);
	return result;
}

struct tk_short_text tk_time_text(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct tk_short_text result;
	double amount = (double)ns;
	size_t unit = 0;

	while (amount >= 999.5 && unit + 1 < TK_COUNT(units)) {
		amount /= 1000;
		unit++;
	}
	snprintf(result.text, sizeof(result.text), "%.*f %s",
	         unit ? (amount < 9.995) + (amount < 99.95) : 0, amount, units[unit]);
	return result;
}

void tk_format_hex(char *hex, struct tk_reader bytes)
{
	static const char digits[] = "0123456789abcdef";

	while (tk_reader_left(&bytes)) {
		uint8_t byte = tk_read_u8(&bytes);

		*hex++ = digits[byte >> 4];
		*hex++ = digits[byte & 15];
	}
	*hex = '\0';
}

bool tk_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool tk_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text);
	size_t suffix_len = strlen(suffix);

	return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

const char *tk_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

uint32_t tk_utf8_encode(uint32_t point)
{
	if (!point || point >> 11 == 0x1b || point > 0x10ffff)
		point = 0xfffd;
	if (point < 0x80)
		return point;
	unsigned len = 2 + (point >= 0x800) + (point >= 0x10000);
	uint32_t bytes = 0;
	for (unsigned i = 1; i < len; i++, point >>= 6)
		bytes = bytes << 8 | 0x80 | (point & 0x3f);
	return bytes << 8 | (0xff00U >> len & 0xff) | point;
}

size_t tk_utf8_whole_length(const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t len = strlen(text), last = len;

	while (last && (bytes[--last] & 0xc0) == 0x80)
		;
	return bytes[last] >= 0xc0 && !printable_length(bytes + last) ? last : len;
}

uint32_t tk_utf8_next(const char **text)
{
	const unsigned char *at = (const unsigned char *)*text;
	size_t len = printable_length(at) ?: 1;
	uint32_t point = len == 1 ? at[0] : at[0] & (0x7fU >> len);

	for (size_t i = 1; i < len; i++)
		point = point << 6 | (at[i] & 0x3f);
	*text += len;
	return point;
}
