#include "report/instructions.h"

#include "base/text.h"
#include "process/root.h"
#include "profile/describe.h"
#include "report/disassembler.h"

#define LARGEST_FUNCTION TK_MIB
#define LONGEST_WHOLE_LISTING 300
#define CONTEXT_INSTRUCTIONS 10

/* One of the profile's binaries, once it has been looked for. */
struct tk_code_file {
	struct tk_module *module;
	struct tk_symbolizer *symbolizer;
	const char *problem;
};

/* Machine code, and where it was. */
struct code {
	uint32_t machine;
	uint64_t addr;
	struct tk_buffer bytes;
	struct tk_symbolizer *symbolizer; /* NULL for generated code */
};

static void code_clear(struct code *code)
{
	tk_buffer_clear(&code->bytes);
}

void tk_instructions_clear(struct tk_instructions *all)
{
	for (size_t i = 0; i < all->binaries.len; i++) {
		tk_symbolizer_free(all->binaries.at[i].symbolizer);
		tk_module_free(all->binaries.at[i].module);
	}
	tk_vec_clear(&all->binaries);
	tk_vec_clear(&all->list);
	tk_vec_clear(&all->listings);
	tk_strings_clear(&all->texts);
	tk_map_clear(&all->listing_ids);
	free(all->location_frames);
}

static uint32_t keep(struct tk_instructions *all, const char *text)
{
	return text ? tk_strings_intern(&all->texts, text, strlen(text)) : 0;
}

/* A merged profile can have had several files at one path. */
static bool is_recorded_file(const struct tk_profile *profile, const struct tk_binary *binary,
                             const struct tk_elf *elf)
{
	bool is_same = false;

	if (binary->build_id)
		return strcmp(tk_profile_text(profile, binary->build_id), elf->build_id) == 0;
	for (size_t id = 1; id < profile->digests.len; id++) {
		if (profile->digests.at[id].path != binary->path)
			continue;
		is_same = strcmp(tk_profile_text(profile, profile->digests.at[id].hex),
		                 tk_elf_stamp(elf).text) == 0;
		if (!is_same)
			break;
	}
	return is_same;
}

static struct tk_code_file open_binary(struct tk_instructions *all, uint32_t id)
{
	const struct tk_binary *binary = &all->profile->binaries.at[id];
	const char *path = tk_profile_text(all->profile, binary->path);
	struct tk_debug_search search = { .target = tk_host_opener() };

	if (*path == '[')
		return (struct tk_code_file){ .problem = "the kernel's instructions are not recorded" };
	int fd = all->files.open ? all->files.open(all->files.context, all->profile, path, &(bool){ 0 })
	                         : -1;
	struct tk_readers readers = tk_readers_of(fd);
	tk_auto(tk_elf_free_local) struct tk_elf *elf = fd < 0 ? NULL : tk_elf_open(fd, NULL);
	if (!elf)
		return (struct tk_code_file){
			.problem = "its file was not found: name a folder that has it, with --symfs"
		};
	if (!is_recorded_file(all->profile, binary, elf))
		return (struct tk_code_file){ .problem = "its file is not the one that was recorded: name "
			                                     "a folder that has that one, with --symfs" };
	struct tk_code_file file = { tk_module_new(id, path, tk_move(elf), &search) };
	if (file.module)
		file.symbolizer =
			(all->wants_all_lines ? tk_symbolizer_new : tk_symbolizer_of_symbols)(file.module);
	file.problem = file.symbolizer ? NULL : "out of memory";
	all->readers = tk_readers_meet(all->readers, readers);
	return file;
}

/* Gives the problem, or NULL. It reads no bytes. */
static const char *find_in_file(struct tk_instructions *all, const struct tk_location *location,
                                struct code *code, uint64_t *size)
{
	struct tk_code_file *file = &all->binaries.at[location->binary];

	if (!file->module && !file->problem)
		*file = open_binary(all, location->binary);
	if (file->problem)
		return file->problem;
	*size = tk_symbolizer_extent(file->symbolizer, location->elf_addr, &code->addr);
	if (!*size || *size > LARGEST_FUNCTION)
		return "its file does not tell where it starts and ends";
	code->machine = file->module->elf->machine;
	code->symbolizer = file->symbolizer;
	return NULL;
}

static const struct tk_code_copy *find_copy(const struct tk_profile *profile, uint64_t key)
{
	for (size_t id = 1; key && id < profile->code_copies.len; id++) {
		if (profile->code_copies.at[id].key == key)
			return &profile->code_copies.at[id];
	}
	return NULL;
}

static void add_hex(struct tk_buffer *bytes, const char *hex)
{
	for (size_t len = strnlen(hex, 2 * LARGEST_FUNCTION), i = 0; i + 1 < len; i += 2)
		tk_buffer_add_uint(bytes, strtoul((char[]){ hex[i], hex[i + 1], '\0' }, NULL, 16), 1);
}

static void describe(struct tk_instructions *all, const struct code *code,
                     const struct tk_decoded *decoded, struct tk_instruction *instruction)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	struct tk_source_frames frames;

	tk_buffer_add_string(&text, decoded->text);
	if (!decoded->is_call && decoded->target_addr - code->addr < code->bytes.len) {
		instruction->target_addr = decoded->target_addr;
	} else if (decoded->target_addr && code->symbolizer) {
		tk_symbolizer_look_up(code->symbolizer, decoded->target_addr, &frames);
		if (frames.at[frames.len - 1].function)
			tk_buffer_printf(&text, " <%s>", frames.at[frames.len - 1].function);
	}
	instruction->text = keep(all, tk_buffer_string(&text));
	if (!code->symbolizer || !all->wants_all_lines)
		return;
	tk_symbolizer_look_up(code->symbolizer, instruction->addr, &frames);
	instruction->file = keep(all, frames.at[0].file);
	instruction->line = frames.at[0].line;
	instruction->inlined = frames.len > 1 ? keep(all, frames.at[0].function) : 0;
}

/* The one that holds the address, or SIZE_MAX. */
static size_t index_at(const struct tk_instructions *all, const struct tk_code_listing *listing,
                       uint64_t addr)
{
	if (listing->first == listing->end)
		return SIZE_MAX;
	TK_VEC(struct tk_instruction) run = { .at = all->list.at + listing->first,
		                                  .len = listing->end - listing->first };
	size_t rank = tk_vec_rank(&run, addr);

	return rank && addr - run.at[rank - 1].addr < run.at[rank - 1].size ? listing->first + rank - 1
	                                                                    : SIZE_MAX;
}

static bool decode(struct tk_instructions *all, const struct code *code,
                   struct tk_code_listing *listing)
{
	struct tk_error err = { 0 };
	tk_auto(tk_disassembler_free_local) struct tk_disassembler *disassembler =
		tk_disassembler_new(code->machine, &err);

	listing->problem = keep(all, err.message);
	for (size_t offset = 0; disassembler && offset < code->bytes.len;) {
		struct tk_instruction instruction = { code->addr + offset };
		struct tk_decoded decoded;

		tk_disassemble(disassembler,
		               tk_reader_of(code->bytes.data + offset, code->bytes.len - offset),
		               instruction.addr, &decoded);
		offset += instruction.size = decoded.size;
		describe(all, code, &decoded, &instruction);
		if (!tk_vec_push(&all->list, instruction))
			return false;
	}
	listing->end = all->list.len;
	for (size_t i = listing->first; i < listing->end; i++) {
		size_t target = index_at(all, listing, all->list.at[i].target_addr);

		if (all->list.at[i].target_addr && target != SIZE_MAX)
			all->list.at[target].is_target = true;
	}
	return true;
}

static bool find_listing(struct tk_instructions *all, const struct tk_location *location,
                         uint32_t frame, size_t *index)
{
	const struct tk_profile *profile = all->profile;
	const struct tk_code_copy *copy = find_copy(profile, location->code_key);
	tk_auto(code_clear) struct code code = { 0 };
	uint64_t size = 0;
	const char *problem = copy ? NULL
	                      : location->binary && location->elf_addr
	                          ? find_in_file(all, location, &code, &size)
	                          : "the recording has no instructions of it: it was interpreted or "
	                            "seldom run, or another tool made the profile";
	uint64_t key = problem ? tk_same_function(profile, profile->frames.at[frame].function)
	               : copy  ? copy->key
	                       : tk_hash_u64(code.addr) ^ location->binary;
	struct tk_code_listing listing = { frame, keep(all, problem), all->list.len, all->list.len };

	*index = tk_map_get(&all->listing_ids, key) - 1;
	if (*index != SIZE_MAX)
		return true;
	if (copy) {
		code = (struct code){ copy->machine, copy->mem_addr };
		add_hex(&code.bytes, tk_profile_text(profile, copy->hex));
	} else if (!problem) {
		tk_elf_read_loaded(all->binaries.at[location->binary].module->elf, code.addr, size,
		                   &code.bytes, NULL);
	}
	*index = all->listings.len;
	return (problem || decode(all, &code, &listing)) && tk_vec_push(&all->listings, listing) &&
	       tk_map_put(&all->listing_ids, key, all->listings.len);
}

bool tk_instructions_add(struct tk_instructions *all, uint32_t location, size_t *listing,
                         size_t *instruction)
{
	const struct tk_profile *profile = all->profile;

	all->location_frames = all->location_frames ?: tk_profile_location_frames(profile);
	if (!all->location_frames || !tk_vec_resize(&all->binaries, profile->binaries.len))
		return false;
	const struct tk_frame *frame = &profile->frames.at[all->location_frames[location]];
	uint32_t outermost = all->location_frames[location];
	while (profile->frames.at[outermost].inlined_into)
		outermost = profile->frames.at[outermost].inlined_into;
	if (!find_listing(all, &profile->locations.at[location], outermost, listing))
		return false;
	*instruction =
		index_at(all, &all->listings.at[*listing], profile->locations.at[location].elf_addr);
	if (*instruction == SIZE_MAX)
		return true;
	struct tk_instruction *found = &all->list.at[*instruction];
	found->frame = all->location_frames[location];
	found->file = keep(all, tk_profile_text(profile, frame->file));
	found->line = frame->line;
	found->inlined =
		frame->inlined_into ? keep(all, tk_profile_function_name(profile, frame->function)) : 0;
	return true;
}

bool tk_instruction_is_shown(const struct tk_instructions *all,
                             const struct tk_code_listing *listing, size_t index)
{
	size_t first = index - TK_MIN(index - listing->first, CONTEXT_INSTRUCTIONS);

	for (size_t i = first; i < listing->end && i <= index + CONTEXT_INSTRUCTIONS; i++) {
		if (all->list.at[i].frame)
			return true;
	}
	return listing->end - listing->first <= LONGEST_WHOLE_LISTING;
}
