#include "runtime/hotspot/tables.h"

#include <fnmatch.h>

#include "object/exports.h"

#define MOST_ENTRIES 4096
#define LONGEST_ENTRY 128
#define LONGEST_NAME 96

enum export {
	MEMBERS,
	MEMBER_STRIDE,
	MEMBER_TYPE,
	MEMBER_NAME,
	MEMBER_DECLARATION,
	MEMBER_IS_STATIC,
	MEMBER_OFFSET,
	MEMBER_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	EXPORT_COUNT
};

#define WANTED(name, is_needed, ...) { is_needed, { __VA_ARGS__ } },
static const struct {
	bool is_needed;
	const char *names[2];
} wanted[] = { TK_HOTSPOT_MEMBERS(WANTED) };

struct reading {
	struct tk_hotspot_tables *tables;
	const struct tk_remote *remote;
	uint64_t bias;
	uint64_t values[EXPORT_COUNT];
};

bool tk_hotspot_find_tables(struct tk_hotspot_tables *tables, const struct tk_elf *elf)
{
	static const char *const names[EXPORT_COUNT] = {
		"gHotSpotVMStructs",
		"gHotSpotVMStructEntryArrayStride",
		"gHotSpotVMStructEntryTypeNameOffset",
		"gHotSpotVMStructEntryFieldNameOffset",
		"gHotSpotVMStructEntryTypeStringOffset",
		"gHotSpotVMStructEntryIsStaticOffset",
		"gHotSpotVMStructEntryOffsetOffset",
		"gHotSpotVMStructEntryAddressOffset",
		"gHotSpotVMTypes",
		"gHotSpotVMTypeEntryArrayStride",
		"gHotSpotVMTypeEntryTypeNameOffset",
		"gHotSpotVMTypeEntrySizeOffset",
	};
	tk_auto(tk_exports_clear) struct tk_exports exports = { elf };

	for (size_t i = 0; i < EXPORT_COUNT; i++) {
		if (!(tables->exports[i] = tk_exports_find(&exports, names[i])))
			return false;
	}
	return true;
}

static struct tk_hotspot_place *place_for(struct tk_hotspot_tables *tables, const char *name)
{
	for (size_t i = 0; i < TK_COUNT(wanted); i++) {
		for (size_t n = 0; n < TK_COUNT(wanted[i].names) && wanted[i].names[n]; n++) {
			const char *pattern = wanted[i].names[n];

			if (*pattern == '*' ? !fnmatch(pattern, name, 0)
			                    : *pattern == *name && !strcmp(pattern, name))
				return &tables->at[i];
		}
	}
	return NULL;
}

static struct tk_hotspot_place declared_as(const char *type)
{
	static const struct {
		const char *pattern;
		uint8_t size;
		bool is_signed;
	} types[] = {
		{ "*[*]*", 8 }, { "*int16_t", 2, true }, { "*u2", 2 },           { "*short", 2 },
		{ "*bool", 1 }, { "CompLevel", 1 },      { "*unsigned int", 4 }, { "*int", 4, true },
		{ "*u4", 4 },   { "*pid_t", 4 },         { "*thread_id_t", 4 },
	};

	for (size_t i = 0; i < TK_COUNT(types); i++) {
		if (fnmatch(types[i].pattern, type, 0) == 0)
			return (struct tk_hotspot_place){ 0, types[i].size, types[i].is_signed };
	}
	return (struct tk_hotspot_place){ .size = 8 };
}

static uint64_t word_at(const struct tk_reader *entry, uint64_t offset)
{
	struct tk_reader r = tk_reader_at(entry, offset);

	return tk_read_u64(&r);
}

/* The string that the entry points at. `text` has LONGEST_NAME bytes. */
static const char *text_at(const struct reading *reading, const struct tk_reader *entry,
                           uint64_t offset, char *text)
{
	return tk_remote_string(reading->remote, word_at(entry, offset), text, LONGEST_NAME);
}

/* These three are false at the end of their table. */
static bool take_member(const struct reading *reading, const struct tk_reader *entry)
{
	const uint64_t *at = reading->values;
	char type[LONGEST_NAME];
	char member[LONGEST_NAME];
	char name[3 * LONGEST_NAME];

	snprintf(name, sizeof(name), "%s::%s", text_at(reading, entry, at[MEMBER_TYPE], type),
	         text_at(reading, entry, at[MEMBER_NAME], member));
	struct tk_hotspot_place *place = place_for(reading->tables, name);
	if (place) {
		*place = declared_as(text_at(reading, entry, at[MEMBER_DECLARATION], member));
		place->offset = tk_peek_u32(entry, at[MEMBER_IS_STATIC])
		                    ? word_at(entry, at[MEMBER_ADDRESS]) - reading->bias
		                    : word_at(entry, at[MEMBER_OFFSET]);
	}
	return *type;
}

static bool take_named(const struct reading *reading, const struct tk_reader *entry,
                       const char *prefix, uint64_t name_offset, uint64_t value)
{
	char text[LONGEST_NAME];
	char name[2 * LONGEST_NAME];

	snprintf(name, sizeof(name), "%s %s", prefix, text_at(reading, entry, name_offset, text));
	struct tk_hotspot_place *place = place_for(reading->tables, name);
	if (place)
		*place = (struct tk_hotspot_place){ value, 1 };
	return *text;
}

static bool take_type(const struct reading *reading, const struct tk_reader *entry)
{
	return take_named(reading, entry, "sizeof", reading->values[TYPE_NAME],
	                  word_at(entry, reading->values[TYPE_SIZE]));
}

static bool take_flag(const struct reading *reading, const struct tk_reader *entry)
{
	const struct tk_hotspot_place *at = reading->tables->at;

	return take_named(reading, entry, "flag", at[TK_JVM_FLAG_NAME].offset,
	                  word_at(entry, at[TK_JVM_FLAG_VALUE].offset) - reading->bias);
}

static void read_table(const struct reading *reading, uint64_t mem_addr, uint64_t stride,
                       bool (*take)(const struct reading *, const struct tk_reader *))
{
	uint8_t bytes[LONGEST_ENTRY];
	struct tk_reader entry = tk_reader_of(bytes, stride);

	for (uint64_t i = 0; stride && stride <= sizeof(bytes) && i < MOST_ENTRIES; i++) {
		if (!tk_remote_read(reading->remote, mem_addr + i * stride, bytes, stride) ||
		    !take(reading, &entry))
			return;
	}
}

const char *tk_hotspot_read_tables(struct tk_hotspot_tables *tables, const struct tk_remote *remote,
                                   uint64_t bias)
{
	struct reading reading = { tables, remote, bias };
	const struct tk_hotspot_place *at = tables->at;

	memset(tables->at, 0, sizeof(tables->at));
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		reading.values[i] = tk_remote_word(remote, bias + tables->exports[i]);
	read_table(&reading, reading.values[MEMBERS], reading.values[MEMBER_STRIDE], take_member);
	read_table(&reading, reading.values[TYPES], reading.values[TYPE_STRIDE], take_type);
	if (at[TK_JVM_FLAGS].size)
		read_table(&reading, tk_remote_word(remote, bias + at[TK_JVM_FLAGS].offset),
		           at[TK_JVM_FLAG_SIZE].offset, take_flag);
	for (size_t i = 0; i < TK_COUNT(wanted); i++) {
		if (wanted[i].is_needed && !at[i].size)
			return wanted[i].names[0];
	}
	return NULL;
}
