#include "object/dwarf.h"

#if TK_HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"
#include "base/table.h"
#include "object/demangle.h"
#include "object/dwarf_split.h"

#define MAX_DEPTH 128
#define MAX_LINKS 8
/* A walk over all units gives back the pages that it has read after each so many bytes. */
#define RELEASE_STEP (256 * TK_KIB)

struct range {
	uint64_t start_elf_addr;
	uint64_t end_elf_addr;
	Dwarf_Die die;
};

typedef TK_VEC(struct range) ranges;

/* A namespace or a class, which qualifies the names of the entries that lie within it. */
struct scope {
	uint64_t start; /* offsets of entries */
	uint64_t end;
	const char *name;
	size_t parent;        /* its index, plus 1 */
	const char *function; /* that it is local to, or NULL */
};

/* Built by one walk over a unit, when it is first needed. */
struct unit {
	ranges functions;
	TK_VEC(struct scope) scopes;
};

enum split {
	SPLIT_UNTRIED,
	SPLIT_MISSING,
	SPLIT_LINKED,
};

struct file {
	struct tk_spill image;
	Elf *elf;
	Dwarf *dwarf;
};

struct tk_dwarf {
	struct file main;
	struct file shared;
	struct tk_split_dwarf split;
	bool lacks_split_unit;
	/* Our own index: dwarf_addrdie() needs .debug_aranges, which clang leaves out. */
	ranges unit_ranges;
	struct tk_map units;  /* Dwarf_CU pointer -> struct unit */
	struct tk_map splits; /* the Dwarf_CU pointers of skeletons -> enum split */
	struct tk_map names;  /* an entry's address -> its index in `named`, plus 1 */
	TK_VEC(struct tk_source_frame) named;
	struct tk_strings strings;
	struct tk_buffer scratch;
};

static bool open_file(struct file *file, const struct tk_elf *elf, struct tk_error *err)
{
	uint8_t *bytes = tk_dwarf_image(elf, "", &file->image, err);

	if (!bytes)
		return false;
	elf_version(EV_CURRENT);
	file->elf = elf_memory((char *)bytes, tk_spill_len(&file->image));
	file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
	return file->dwarf || tk_fail(err, 0, "its debug information is damaged: %s", dwarf_errmsg(-1));
}

static void close_file(struct file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	tk_spill_clear(&file->image);
}

/* Linkers move the ranges of discarded code to address 0 or 1. */
static bool add_range(ranges *list, struct range range)
{
	return range.start_elf_addr > 1 && range.start_elf_addr < range.end_elf_addr &&
	       tk_vec_push(list, range);
}

static void add_ranges(ranges *list, Dwarf_Die *die)
{
	struct range range = { .die = *die };
	Dwarf_Addr base;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(die, next, &base, &range.start_elf_addr, &range.end_elf_addr)) > 0)
		add_range(list, range);
}

static Dwarf_Die *find_range(const ranges *list, uint64_t elf_addr)
{
	size_t rank = tk_vec_rank(list, elf_addr);

	return rank && elf_addr < list->at[rank - 1].end_elf_addr ? &list->at[rank - 1].die : NULL;
}

/* Adds the ranges that .debug_aranges lists, and notes their units. */
static void add_listed_ranges(struct tk_dwarf *dwarf, struct tk_map *listed)
{
	Dwarf_Aranges *all;
	size_t count;

	if (dwarf_getaranges(dwarf->main.dwarf, &all, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		struct range range;
		Dwarf_Word len;
		Dwarf_Off offset;

		if (dwarf_getarangeinfo(dwarf_onearange(all, i), &range.start_elf_addr, &len, &offset) !=
		        0 ||
		    !dwarf_offdie(dwarf->main.dwarf, offset, &range.die))
			continue;
		range.end_elf_addr = range.start_elf_addr + len;
		if (add_range(&dwarf->unit_ranges, range))
			tk_map_put(listed, offset, 1);
	}
}

/* Adds the ranges of the units that are not listed. With no list, it only has libdw meet each unit.
 * False for damage. */
static bool walk_units(struct tk_dwarf *dwarf, const struct tk_map *listed)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Off release_offset = RELEASE_STEP;
	Dwarf_Die die;
	uint8_t type;
	int status;

	while (!(status = dwarf_get_units(dwarf->main.dwarf, unit, &unit, NULL, &type, &die, NULL))) {
		if (listed && (type == DW_UT_compile || type == DW_UT_skeleton) &&
		    !tk_map_get(listed, dwarf_dieoffset(&die)))
			add_ranges(&dwarf->unit_ranges, &die);
		if (dwarf_dieoffset(&die) >= release_offset) {
			tk_spill_release_pages(&dwarf->main.image);
			release_offset = dwarf_dieoffset(&die) + RELEASE_STEP;
		}
	}
	tk_spill_release_pages(&dwarf->main.image);
	return status > 0;
}

/* libdw keeps a kilobyte for each unit that is asked for its ranges, so the list comes first. To
 * read that, libdw would meet all units at once, with all their pages in memory. */
static void index_units(struct tk_dwarf *dwarf, struct tk_error *err)
{
	tk_auto(tk_map_clear) struct tk_map listed = { 0 };

	if (walk_units(dwarf, NULL))
		add_listed_ranges(dwarf, &listed);
	else
		tk_error_set(err, 0, "its debug information is damaged: %s", dwarf_errmsg(-1));
	walk_units(dwarf, &listed);
	if (!tk_vec_sort_by_key(&dwarf->unit_ranges))
		dwarf->unit_ranges.len = 0;
}

struct tk_dwarf *tk_dwarf_open(const struct tk_elf *elf, const struct tk_elf *shared,
                               const struct tk_opener *files, const char *path,
                               struct tk_error *err)
{
	struct tk_dwarf *dwarf = tk_elf_section(elf, ".debug_info") ? calloc(1, sizeof(*dwarf)) : NULL;

	if (!dwarf || !open_file(&dwarf->main, elf, err)) {
		tk_dwarf_free(dwarf);
		return NULL;
	}
	dwarf->split = (struct tk_split_dwarf){ files, path };
	if (shared && open_file(&dwarf->shared, shared, err))
		dwarf_setalt(dwarf->main.dwarf, dwarf->shared.dwarf);
	index_units(dwarf, err);
	return dwarf;
}

void tk_dwarf_free(struct tk_dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->units.cap; i++) {
		struct unit *unit = tk_map_pointer(dwarf->units.slots[i].value);

		if (unit) {
			tk_vec_clear(&unit->functions);
			tk_vec_clear(&unit->scopes);
			free(unit);
		}
	}
	tk_map_clear(&dwarf->units);
	tk_map_clear(&dwarf->splits);
	tk_map_clear(&dwarf->names);
	tk_vec_clear(&dwarf->named);
	tk_vec_clear(&dwarf->unit_ranges);
	tk_strings_clear(&dwarf->strings);
	tk_buffer_clear(&dwarf->scratch);
	tk_split_dwarf_clear(&dwarf->split);
	close_file(&dwarf->main);
	close_file(&dwarf->shared);
	free(dwarf);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool is_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type;
}

/* A type with no name inside a function is nearly always a lambda's. */
static struct scope scope_of(Dwarf_Die *die, size_t parent, const char *function)
{
	uint64_t start = dwarf_dieoffset(die);
	const char *unnamed = dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)"
	                      : function                         ? "{lambda}"
	                                                         : "{unnamed type}";

	return (struct scope){ start, start, dwarf_diename(die) ?: unnamed, parent, function };
}

/* Returns the offset of the last entry that it saw. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static uint64_t index_children(struct unit *unit, Dwarf_Die *parent, size_t scope,
                               const char *function, int depth)
{
	uint64_t last = dwarf_dieoffset(parent);
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
		return last;
	do {
		int tag = dwarf_tag(&die);
		uint64_t start = dwarf_dieoffset(&die);

		/* A sibling link that points back into a subtree would have us walk it again and again. */
		if (start <= last)
			break;
		last = start;
		if (tag == DW_TAG_subprogram)
			add_ranges(&unit->functions, &die);
		/* Local classes and lambdas have their functions inside another. */
		if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module)
			last = index_children(unit, &die, scope,
			                      tag == DW_TAG_subprogram ? string_of(&die, DW_AT_name) : function,
			                      depth + 1);
		if (is_scope(tag) && tk_vec_push(&unit->scopes, scope_of(&die, scope, function))) {
			size_t own = unit->scopes.len;

			last = index_children(unit, &die, own, NULL, depth + 1);
			unit->scopes.at[own - 1].end = last;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return last;
}

static const struct unit *unit_of(struct tk_dwarf *dwarf, Dwarf_Die *die)
{
	struct unit *unit = tk_map_get_pointer(&dwarf->units, (uintptr_t)die->cu);
	Dwarf_Die top;

	if (unit || !dwarf_diecu(die, &top, NULL, NULL))
		return unit;
	unit = calloc(1, sizeof(*unit));
	if (!unit || !tk_map_put_pointer(&dwarf->units, (uintptr_t)die->cu, unit)) {
		free(unit);
		return NULL;
	}
	index_children(unit, &top, 0, NULL, 0);
	if (!tk_vec_sort_by_key(&unit->functions))
		unit->functions.len = 0;
	return unit;
}

/* Adds "outer::inner::" for the scopes around the function's declaration. */
static void add_qualifiers(struct tk_dwarf *dwarf, Dwarf_Die die)
{
	const char *names[MAX_DEPTH + 2];
	Dwarf_Attribute link;
	size_t count = 0;

	for (int i = 0; i < MAX_LINKS && (dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
	                                  dwarf_attr(&die, DW_AT_specification, &link));
	     i++) {
		if (!dwarf_formref_die(&link, &die))
			return;
	}
	const struct unit *unit = unit_of(dwarf, &die);
	uint64_t offset = dwarf_dieoffset(&die);
	for (size_t at = unit ? tk_vec_rank(&unit->scopes, offset) : 0;
	     at && count + 1 < TK_COUNT(names);) {
		const struct scope *scope = &unit->scopes.at[at - 1];

		if (offset <= scope->end)
			names[count++] = scope->name;
		if (offset <= scope->end && scope->function)
			names[count++] = scope->function;
		at = scope->parent;
	}
	while (count)
		tk_buffer_printf(&dwarf->scratch, "%s::", names[--count]);
}

static const char *keep_scratch(struct tk_dwarf *dwarf)
{
	const char *text = tk_buffer_string(&dwarf->scratch);
	uint32_t id = tk_strings_intern(&dwarf->strings, text, strlen(text));

	dwarf->scratch.len = 0;
	return id ? tk_strings_get(&dwarf->strings, id) : NULL;
}

static const char *full_path(struct tk_dwarf *dwarf, Dwarf_Die *unit, const char *path)
{
	const char *folder = string_of(unit, DW_AT_comp_dir);

	if (!path || path[0] == '/' || !folder || folder[0] != '/')
		return path;
	tk_buffer_printf(&dwarf->scratch, "%s/%s", folder, path);
	return keep_scratch(dwarf);
}

/* Rust's names are unique, whatever their linkage. dwarf_decl_file() can abort on a split unit. */
static const char *local_file(struct tk_dwarf *dwarf, Dwarf_Die *top, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;
	Dwarf_Die unit;

	if (dwarf_hasattr_integrate(function, DW_AT_external) || dwarf_srclang(top) == DW_LANG_Rust ||
	    dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) !=
	        0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return NULL;
	return full_path(dwarf, top, dwarf_filesrc(files, number, NULL, NULL));
}

/* A frame with no file and no line. */
static struct tk_source_frame name_function(struct tk_dwarf *dwarf, Dwarf_Die *top, Dwarf_Die *die)
{
	tk_auto(tk_buffer_clear) struct tk_buffer parameters = { 0 };
	uint64_t known = tk_map_get(&dwarf->names, (uintptr_t)die->addr);

	if (known)
		return dwarf->named.at[known - 1];
	const char *linkage =
		string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);
	const char *plain = string_of(die, DW_AT_name);
	/* A C function has a linkage name only as an alias for the linker, such as __GI_strlen. */
	if (linkage && (!plain || (linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R')))) {
		tk_demangle_apart(linkage, &dwarf->scratch, &parameters);
	} else if (plain) {
		add_qualifiers(dwarf, *die);
		tk_buffer_add_string(&dwarf->scratch, plain);
	}
	struct tk_source_frame frame = { keep_scratch(dwarf) };
	tk_buffer_add_string(&dwarf->scratch, tk_buffer_string(&parameters));
	frame.parameters = keep_scratch(dwarf);
	frame.local_file = local_file(dwarf, top, die);
	if (tk_vec_push(&dwarf->named, frame))
		tk_map_put(&dwarf->names, (uintptr_t)die->addr, dwarf->named.len);
	return frame;
}

static const char *split_name(Dwarf_Die *skeleton)
{
	return string_of(skeleton, DW_AT_dwo_name) ?: string_of(skeleton, DW_AT_GNU_dwo_name);
}

static int copy_split_file(struct tk_dwarf *dwarf, Dwarf_Die *skeleton)
{
	uint64_t id = 0;

	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return tk_split_dwarf_copy(&dwarf->split, id, full_path(dwarf, skeleton, split_name(skeleton)));
}

/* libdw has no way to be handed a .dwo, and would open the target's path with our rights. So for
 * one call, the name in our image is that of a copy. */
static bool link_split_unit(struct tk_dwarf *dwarf, Dwarf_Die *skeleton)
{
	char *name = (char *)split_name(skeleton);
	tk_auto_close int copy = name ? copy_split_file(dwarf, skeleton) : -1;
	char original[TK_DWARF_PADDING];
	Dwarf_Die split = { 0 };

	if (copy < 0)
		return false;
	memcpy(original, name, sizeof(original));
	snprintf(name, sizeof(original), "/proc/thread-self/fd/%d", copy);
	/* A name that overlaps its own entry could have turned that into another. */
	if (name == split_name(skeleton))
		dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	memcpy(name, original, sizeof(original));
	return split.cu;
}

static bool has_split_unit(struct tk_dwarf *dwarf, Dwarf_Die *skeleton)
{
	uint64_t state = tk_map_get(&dwarf->splits, (uintptr_t)skeleton->cu);

	if (state == SPLIT_UNTRIED) {
		state = link_split_unit(dwarf, skeleton) ? SPLIT_LINKED : SPLIT_MISSING;
		dwarf->lacks_split_unit |= state == SPLIT_MISSING;
		tk_map_put(&dwarf->splits, (uintptr_t)skeleton->cu, state);
	}
	return state == SPLIT_LINKED;
}

static Dwarf_Die *find_function(struct tk_dwarf *dwarf, Dwarf_Die *top, uint64_t elf_addr)
{
	Dwarf_Die split = { 0 };
	uint8_t type = 0;

	dwarf_cu_info(top->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_skeleton && has_split_unit(dwarf, top))
		dwarf_cu_info(top->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	const struct unit *unit = unit_of(dwarf, split.cu ? &split : top);
	return unit ? find_range(&unit->functions, elf_addr) : NULL;
}

/* Moves *die to the inlined call within it that holds the address. */
static bool descend(Dwarf_Die *die, uint64_t elf_addr)
{
	Dwarf_Die child;
	int status = dwarf_child(die, &child);

	while (status == 0) {
		int tag = dwarf_tag(&child);
		bool has_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;

		if (!has_code || dwarf_haspc(&child, elf_addr) <= 0) {
			status = dwarf_siblingof(&child, &child);
		} else if (tag == DW_TAG_lexical_block) {
			status = dwarf_child(&child, &child);
		} else {
			*die = child;
			return true;
		}
	}
	return false;
}

static void set_call_site(struct tk_dwarf *dwarf, Dwarf_Die *top, Dwarf_Die *call,
                          struct tk_source_frame *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
		caller->line = (uint32_t)number;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(top, &files, NULL) == 0)
		caller->file = full_path(dwarf, top, dwarf_filesrc(files, number, NULL, NULL));
}

void tk_dwarf_source(struct tk_dwarf *dwarf, uint64_t elf_addr, struct tk_source_frames *frames)
{
	Dwarf_Die *top = find_range(&dwarf->unit_ranges, elf_addr);
	size_t known_units = dwarf->units.len;
	Dwarf_Die chain[TK_MAX_INLINED];
	size_t count = 0;
	int number = 0;

	if (!top)
		return;
	Dwarf_Die *function = find_function(dwarf, top, elf_addr);
	if (function) {
		Dwarf_Die die = *function;

		do
			chain[count++] = die;
		while (count < TK_MAX_INLINED && descend(&die, elf_addr));
	}
	frames->len = TK_MAX(count, 1);
	memset(frames->at, 0, frames->len * sizeof(frames->at[0]));
	for (size_t i = 0; i < count; i++) {
		frames->at[i] = name_function(dwarf, top, &chain[count - 1 - i]);
		if (i)
			set_call_site(dwarf, top, &chain[count - i], &frames->at[i]);
	}
	Dwarf_Line *line = count < TK_MAX_INLINED ? dwarf_getsrc_die(top, elf_addr) : NULL;
	if (line && dwarf_lineno(line, &number) == 0) {
		frames->at[0].file = full_path(dwarf, top, dwarf_linesrc(line, NULL, NULL));
		frames->at[0].line = (uint32_t)number;
	}
	if (dwarf->units.len > known_units)
		tk_dwarf_release_pages(dwarf);
}

void tk_dwarf_release_pages(const struct tk_dwarf *dwarf)
{
	tk_spill_release_pages(&dwarf->main.image);
	tk_spill_release_pages(&dwarf->shared.image);
}

bool tk_dwarf_lacks_split_unit(const struct tk_dwarf *dwarf)
{
	return dwarf->lacks_split_unit;
}
#else
struct tk_dwarf *tk_dwarf_open(const struct tk_elf *elf, const struct tk_elf *shared,
                               const struct tk_opener *files, const char *path,
                               struct tk_error *err)
{
	(void)elf, (void)shared, (void)files, (void)path, (void)err;
	return NULL;
}

void tk_dwarf_free(struct tk_dwarf *dwarf)
{
	(void)dwarf;
}

void tk_dwarf_source(struct tk_dwarf *dwarf, uint64_t elf_addr, struct tk_source_frames *frames)
{
	(void)dwarf, (void)elf_addr, (void)frames;
}

void tk_dwarf_release_pages(const struct tk_dwarf *dwarf)
{
	(void)dwarf;
}

bool tk_dwarf_lacks_split_unit(const struct tk_dwarf *dwarf)
{
	(void)dwarf;
	return false;
}
#endif
