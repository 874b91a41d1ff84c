#include "format/sources.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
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

bool tk_source_read(struct tk_source *source, const struct tk_source_finder *finder,
                    const struct tk_profile *profile, const char *path)
{
	tk_auto_close int fd =
		finder->open && *path ? finder->open(finder->context, profile, path) : -1;
	uint64_t start_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX);
	char start[2];
	struct tk_path real;
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0 || (size_t)file.st_size > LARGEST_SOURCE ||
	    !(is_named_as_source(tk_path_of(fd, &real)) ||
	      (pread(fd, start, sizeof(start), 0) == 2 && !memcmp(start, "#!", 2))))
		return false;
	source->has_changed =
		start_ns &&
		tk_timespec_ns(file.st_mtim) > start_ns + tk_profile_fact_number(profile, TK_FACT_DURATION);
	return tk_buffer_add_fd(&source->text, fd);
}

bool tk_source_split(struct tk_source *source)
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

void tk_source_clear(struct tk_source *source)
{
	tk_buffer_clear(&source->text);
	tk_vec_clear(&source->lines);
}
