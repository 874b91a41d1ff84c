#include "format/sources.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/text.h"

#define LARGEST_SOURCE (16 * TK_MIB)
#define TAB_WIDTH 4

static bool is_named_as_source(const char *path)
{
	static const char extensions[] =
		".c.h.cc.cpp.cxx.hh.hpp.hxx.tcc.inc.inl.ipp.def.s.S.y.l.go.rs.zig.d.swift.f.f90"
		".rb.rake.ru.erb.haml.slim.jbuilder.java.kt.scala.groovy.clj.js.mjs.cjs.ts.py.";
	const char *extension = strrchr(tk_basename(path), '.');
	char wanted[16];

	/* C++'s own headers have no extension. */
	if (!extension)
		return strstr(path, "/include/c++/") && !strstr(strstr(path, "/include/c++/"), "..");
	return snprintf(wanted, sizeof(wanted), "%s.", extension) < (int)sizeof(wanted) &&
	       strstr(extensions, wanted);
}

bool tk_is_source_file(int fd)
{
	char start[2];
	struct tk_path real;
	struct stat file;

	return fstat(fd, &file) == 0 && (size_t)file.st_size <= LARGEST_SOURCE &&
	       (is_named_as_source(tk_path_of(fd, &real)) ||
	        (pread(fd, start, sizeof(start), 0) == 2 && !memcmp(start, "#!", 2)));
}

struct tk_source_digest tk_source_digest(const struct tk_buffer *content)
{
	struct tk_source_digest digest;
	uint8_t bytes[TK_SHA256_SIZE];

	tk_sha256(content->data, content->len, bytes);
	for (size_t i = 0; i < sizeof(digest.hex) / 2; i++)
		snprintf(digest.hex + 2 * i, 3, "%02x", bytes[i]);
	return digest;
}

static bool was_written_later(const struct tk_profile *profile, int fd)
{
	uint64_t start_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX);
	struct stat file;

	return start_ns && fstat(fd, &file) == 0 &&
	       tk_timespec_ns(file.st_mtim) >
	           start_ns + tk_profile_fact_number(profile, TK_FACT_DURATION);
}

bool tk_source_read(struct tk_source_text *source, const struct tk_source_finder *finder,
                    const struct tk_profile *profile, const char *path)
{
	bool is_vouched_for = false;
	tk_auto_close int fd =
		finder->open && *path ? finder->open(finder->context, profile, path, &is_vouched_for) : -1;
	bool has_digest = false;
	bool matches = false;

	if (fd < 0 || !tk_is_source_file(fd) || !tk_buffer_add_fd(&source->text, fd))
		return false;
	struct tk_source_digest digest = tk_source_digest(&source->text);
	for (size_t id = 1; !matches && id < profile->digests.len; id++) {
		const struct tk_digest *recorded = &profile->digests.at[id];

		if (strcmp(tk_profile_text(profile, recorded->path), path) != 0)
			continue;
		has_digest = true;
		matches = strcmp(tk_profile_text(profile, recorded->hex), digest.hex) == 0;
	}
	source->has_changed = has_digest ? !matches : was_written_later(profile, fd);
	source->may_be_shared = is_vouched_for || matches;
	source->readers = tk_readers_of(fd);
	return true;
}

bool tk_source_split(struct tk_source_text *source)
{
	tk_auto(tk_buffer_clear) struct tk_buffer raw = source->text;
	struct tk_buffer *text = &source->text;

	*text = (struct tk_buffer){ 0 };
	for (size_t i = 0, start = 0; i < raw.len; i++) {
		if (raw.data[i] == '\t')
			tk_buffer_add(text, "    ", TAB_WIDTH - (text->len - start) % TAB_WIDTH);
		else if (raw.data[i] && raw.data[i] != '\r')
			tk_buffer_add_uint(text, raw.data[i] == '\n' ? 0 : raw.data[i], 1);
		start = raw.data[i] == '\n' ? text->len : start;
	}
	const char *first = tk_buffer_string(text);
	for (const char *line = first; !text->failed && line < first + text->len;
	     line += strlen(line) + 1) {
		if (!tk_vec_push(&source->lines, line))
			return false;
	}
	return !text->failed;
}

void tk_source_clear(struct tk_source_text *source)
{
	tk_buffer_clear(&source->text);
	tk_vec_clear(&source->lines);
}
