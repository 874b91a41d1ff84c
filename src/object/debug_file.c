/* The places are those of GDB's manual, "Debugging Information in Separate Files". */
#include "object/debug_file.h"

#include <limits.h>

#include "base/codec.h"
#include "base/hash.h"
#include "base/text.h"
#include "object/sections.h"

#define DEBUG_ROOT "/usr/lib/debug"

static int open_with(const struct tk_opener *opener, const char *path)
{
	return opener->open ? opener->open(opener->context, path) : -1;
}

struct tk_elf *tk_debug_file_adopt(int fd, const char *build_id)
{
	tk_auto(tk_elf_free_local) struct tk_elf *elf = fd < 0 ? NULL : tk_elf_open(fd, NULL);

	return elf && strcmp(elf->build_id, build_id) == 0 ? tk_move(elf) : NULL;
}

static struct tk_elf *find_by_id(const struct tk_debug_search *search, const char *build_id)
{
	char path[PATH_MAX];

	if (strlen(build_id) < 4)
		return NULL;
	snprintf(path, sizeof(path), DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
	return tk_debug_file_adopt(open_with(&search->extra, build_id), build_id)
	           ?: tk_debug_file_adopt(open_with(&search->target, path), build_id)
	           ?: tk_debug_file_adopt(open_with(&search->host, path), build_id);
}

static bool has_checksum(const struct tk_elf *elf, uint32_t expected)
{
	tk_auto(tk_buffer_clear) struct tk_buffer block = { 0 };
	uint32_t crc = 0;

	for (uint64_t done = 0; done < elf->size; done += block.len) {
		if (!tk_elf_read(elf, done, TK_MIN(TK_MIB, elf->size - done), &block, NULL))
			return false;
		crc = tk_crc32(crc, block.data, block.len);
	}
	return crc == expected;
}

/* Reads a section that starts with a file's name, and leaves r after the name. */
static const char *read_link(const struct tk_elf *elf, const char *section_name,
                             struct tk_buffer *bytes, struct tk_reader *r)
{
	const struct tk_section *section = tk_elf_section(elf, section_name);

	if (section && section->size <= PATH_MAX)
		tk_elf_read_section(elf, section, bytes, NULL);
	*r = tk_buffer_reader(bytes);
	return tk_read_string(r);
}

static struct tk_elf *open_near(const struct tk_debug_search *search, const char *prefix,
                                const char *path, const char *subfolder, const char *name,
                                const char *build_id)
{
	char candidate[3 * PATH_MAX];
	int folder_len = name[0] == '/' ? 0 : (int)(tk_basename(path) - path);

	snprintf(candidate, sizeof(candidate), "%s%.*s%s%s", prefix, folder_len, path, subfolder, name);
	if (strcmp(candidate, path) == 0)
		return NULL;
	return tk_debug_file_adopt(open_with(&search->target, candidate), build_id);
}

static struct tk_elf *follow_debuglink(const struct tk_debug_search *search,
                                       const struct tk_elf *binary, const char *path)
{
	static const char *const places[][2] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	tk_auto(tk_buffer_clear) struct tk_buffer link = { 0 };
	struct tk_reader r;
	const char *name = read_link(binary, ".gnu_debuglink", &link, &r);

	tk_reader_skip(&r, -r.pos & 3);
	uint32_t crc = tk_read_u32(&r);
	for (size_t i = 0; i < TK_COUNT(places) && !r.bad && !strchr(name, '/'); i++) {
		tk_auto(tk_elf_free_local) struct tk_elf *debug =
			open_near(search, places[i][0], path, places[i][1], name, binary->build_id);

		if (debug && (*binary->build_id || has_checksum(debug, crc)))
			return tk_move(debug);
	}
	return NULL;
}

struct tk_elf *tk_debug_file_find(const struct tk_debug_search *search, const struct tk_elf *binary,
                                  const char *path)
{
	return find_by_id(search, binary->build_id) ?: follow_debuglink(search, binary, path);
}

struct tk_elf *tk_debug_file_shared(const struct tk_debug_search *search,
                                    const struct tk_elf *debug, const char *path, bool may_download)
{
	tk_auto(tk_buffer_clear) struct tk_buffer link = { 0 };
	char build_id[TK_BUILD_ID_HEX_SIZE] = "";
	struct tk_reader r;
	const char *name = read_link(debug, ".gnu_debugaltlink", &link, &r);

	if (!tk_reader_left(&r) || tk_reader_left(&r) * 2 >= sizeof(build_id))
		return NULL;
	tk_format_hex(build_id, r);
	return find_by_id(search, build_id)
	           ?: open_near(search, "", path, "", name, build_id)
	           ?: may_download ? tk_debug_file_download(search, build_id) : NULL;
}

struct tk_elf *tk_debug_file_embedded(const struct tk_elf *binary, struct tk_error *err)
{
	const struct tk_section *section = tk_elf_section(binary, ".gnu_debugdata");
	tk_auto(tk_buffer_clear) struct tk_buffer packed = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer image = { 0 };

	if (!section || !tk_codec_xz.decompress || !tk_elf_read_section(binary, section, &packed, err))
		return NULL;
	if (!tk_codec_xz.decompress(packed.data, packed.len, 256 * TK_MIB, &image)) {
		tk_error_set(err, 0, "it is damaged: .gnu_debugdata does not decompress");
		return NULL;
	}
	return tk_elf_from_image(&image, err);
}
