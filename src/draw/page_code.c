/* The source and the instructions that a page embeds. */
#include <inttypes.h>

#include "draw/page.h"
#include "profile/describe.h"
#include "profile/heap.h"
#include "report/disassembler.h"
#include "report/instructions.h"
#include "report/sums.h"

#define CONTEXT_LINES 5
#define MOST_SOURCE_BYTES (4 * TK_MIB)
#define MOST_FUNCTIONS 12
#define LEAST_PERCENT 1

static void write_lines(struct tk_page *page, uint32_t file, const struct tk_source_text *source,
                        size_t *bytes, FILE *out)
{
	tk_auto_free bool *is_near = calloc(source->lines.len + 1, sizeof(bool));
	const char *before = "";

	for (size_t i = 0; is_near && i < page->frames.ids.len; i++) {
		const struct tk_frame *frame = &page->profile->frames.at[page->frames.ids.at[i]];
		size_t line = frame->file == file ? frame->line : 0;

		for (size_t near = line - TK_MIN(line, CONTEXT_LINES);
		     line && near <= TK_MIN(line + CONTEXT_LINES, source->lines.len); near++)
			is_near[near] = true;
	}
	fprintf(out, ",\"changed\":%s,\"lines\":{", source->has_changed ? "true" : "false");
	for (size_t line = 1; is_near && line <= source->lines.len; line++) {
		if (!is_near[line])
			continue;
		fprintf(out, "%s\"%zu\":\"", before, line);
		tk_text_write_prefix(out, source->lines.at[line - 1], TK_PAGE_LONGEST_LINE, TK_ESCAPE_JSON);
		fputc('"', out);
		*bytes += strnlen(source->lines.at[line - 1], TK_PAGE_LONGEST_LINE);
		before = ",";
	}
	fputc('}', out);
}

static void embed(struct tk_page *page, uint32_t file, struct tk_source_text *source, size_t *bytes,
                  FILE *out)
{
	page->embedded.withheld_files += !source->may_be_shared;
	if (!source->may_be_shared || !tk_source_split(source))
		return;
	write_lines(page, file, source, bytes, out);
	page->embedded.files++;
	page->embedded.readers = tk_readers_meet(page->embedded.readers, source->readers);
}

static void write_file(struct tk_page *page, uint32_t file, size_t *bytes, FILE *out)
{
	tk_auto(tk_source_clear) struct tk_source_text source = { 0 };
	const char *path = tk_profile_text(page->profile, file);

	fputs("{\"path\":", out);
	tk_text_write_json(out, path);
	if (!page->options->diff && *bytes < MOST_SOURCE_BYTES &&
	    tk_source_read(&source, &page->options->sources, page->profile, path))
		embed(page, file, &source, bytes, out);
	fputc('}', out);
}

void tk_page_write_files(struct tk_page *page, FILE *out)
{
	size_t bytes = 0;

	fputc(',', out);
	TK_JSON_LIST(out, "files", 0, page->files.ids.len,
	             write_file(page, page->files.ids.at[i], &bytes, out));
}

/* The locations that were running, and the functions that those were compiled into. */
struct running {
	struct tk_sums locations; /* by location and function */
	struct tk_sums functions;
	uint64_t whole;
};

static void running_clear(struct running *running)
{
	tk_sums_clear(&running->locations);
	tk_sums_clear(&running->functions);
}

static bool add_up(struct running *running, const struct tk_page *page)
{
	const struct tk_profile *profile = page->profile;
	tk_auto_free uint32_t *frames = tk_profile_location_frames(profile);
	tk_auto_free uint64_t *values = calloc(profile->locations.len, sizeof(*values));

	if (!frames || !values)
		return false;
	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];

		if (sample->state == TK_STATE_RUNNING)
			values[profile->stacks.at[sample->stack].location] +=
				tk_lens_value(&page->lens, sample) + !!sample->ticks;
	}
	for (uint32_t id = 1; id < profile->locations.len; id++) {
		const struct tk_frame *frame = &profile->frames.at[frames[id]];

		running->whole += values[id];
		if (!values[id] || !profile->locations.at[id].elf_addr)
			continue;
		while (frame->inlined_into)
			frame = &profile->frames.at[frame->inlined_into];
		uint32_t function = tk_same_function(profile, frame->function);
		tk_sums_add(&running->locations, id,
		            tk_sums_add(&running->functions, function, 0, 0, values[id]), 0, 0);
	}
	return !running->locations.failed && tk_sums_rank(&running->functions);
}

static void write_instruction(struct tk_page *page, const struct tk_instructions *all, size_t index,
                              FILE *out)
{
	const struct tk_instruction *instruction = &all->list.at[index];

	fprintf(out, "{\"id\":%zu,\"address\":\"%" PRIx64 "\"", index + 1, instruction->addr);
	tk_json_text(out, "text", tk_strings_get(&all->texts, instruction->text));
	if (instruction->target_addr)
		fprintf(out, ",\"target\":\"%" PRIx64 "\"", instruction->target_addr);
	if (instruction->frame)
		fprintf(out, ",\"frame\":%u", tk_number(&page->frames, instruction->frame));
	fputc('}', out);
}

static void write_listing(struct tk_page *page, const struct tk_instructions *all,
                          const struct tk_code_listing *listing, FILE *out)
{
	size_t count = 0;

	fprintf(out, "{\"frame\":%u,\"instructions\":[", tk_number(&page->frames, listing->frame));
	for (size_t i = listing->first; i < listing->end; i++) {
		if (!tk_instruction_is_shown(all, listing, i))
			continue;
		fputs(count++ ? "," : "", out);
		write_instruction(page, all, i, out);
	}
	fputs("]}", out);
}

static bool list_hottest(struct tk_instructions *all, struct tk_page *page)
{
	tk_auto(running_clear) struct running running = { 0 };
	const struct tk_sums *functions = &running.functions;

	if (!add_up(&running, page))
		return false;
	size_t count = TK_MIN(functions->ranked.len, MOST_FUNCTIONS);
	if (!count)
		return true;
	uint64_t least = TK_MAX(functions->weights.at[functions->ranked.at[count - 1]],
	                        running.whole / 100 * LEAST_PERCENT);
	for (size_t id = 1; id < running.locations.keys.len; id++) {
		const struct tk_sum_key *key = &running.locations.keys.at[id];
		size_t listing;
		size_t index;

		if (functions->weights.at[key->b] < least)
			continue;
		if (!tk_instructions_add(all, key->a, &listing, &index) ||
		    (index != SIZE_MAX && !tk_map_put(&page->instructions, key->a, index + 1)))
			return false;
	}
	return true;
}

bool tk_page_write_instructions(struct tk_page *page, FILE *out)
{
	tk_auto(tk_instructions_clear) struct tk_instructions all = { page->profile,
		                                                          page->options->sources };
	bool is_wanted = tk_can_disassemble && all.files.open && !page->options->diff &&
	                 !tk_metric_is_of_heap(page->profile, page->lens.view.metric);

	if (is_wanted && !list_hottest(&all, page))
		return false;
	page->embedded.readers = tk_readers_meet(page->embedded.readers, all.readers);
	fputc(',', out);
	TK_JSON_LIST(out, "code", 0, all.texts.texts.at ? all.listings.len : 0,
	             write_listing(page, &all, &all.listings.at[i], out));
	return true;
}
