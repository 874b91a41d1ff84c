/* The listing of a function's instructions, with what each costs. */
#include <inttypes.h>

#include "profile/describe.h"
#include "profile/short_names.h"
#include "report/instructions.h"
#include "report/lists.h"
#include "report/subjects.h"

/* With no function named, this many are shown. */
#define MOST_UNASKED 3

struct cost {
	uint64_t self;
	uint64_t total;
};

struct part {
	uint64_t key; /* its cost, inverted */
	size_t listing;
};

/* One function's. */
struct annotation {
	const struct tk_listing *listing;
	struct tk_instructions all;
	TK_VEC(struct cost) costs; /* by instruction */
	TK_VEC(struct part) parts; /* by listing, until they are sorted */
	struct tk_source_text source;
	uint32_t source_file; /* whose text that is */
};

static void annotation_clear(struct annotation *a)
{
	tk_instructions_clear(&a->all);
	tk_vec_clear(&a->costs);
	tk_vec_clear(&a->parts);
	tk_source_clear(&a->source);
}

static bool *mark_locations(const struct tk_profile *profile, uint32_t function)
{
	tk_auto_free uint32_t *frames = tk_profile_location_frames(profile);
	bool *marks = frames ? calloc(profile->locations.len, sizeof(*marks)) : NULL;

	for (size_t id = 1; marks && id < profile->locations.len; id++) {
		for (uint32_t frame = frames[id]; frame; frame = profile->frames.at[frame].inlined_into)
			marks[id] |= tk_same_function(profile, profile->frames.at[frame].function) == function;
	}
	return marks;
}

/* By location, for those that are marked. */
static struct cost *cost_locations(const struct tk_listing *listing, const bool *marks)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_stack *stacks = profile->stacks.at;
	tk_auto_free uint64_t *values = calloc(profile->stacks.len, sizeof(*values));
	tk_auto_free uint32_t *last_stacks = calloc(profile->locations.len, sizeof(*last_stacks));
	struct cost *costs =
		values && last_stacks ? calloc(profile->locations.len, sizeof(*costs)) : NULL;

	for (size_t i = 1; costs && i < profile->samples.len; i++)
		values[profile->samples.at[i].stack] +=
			tk_lens_value(&listing->lens, &profile->samples.at[i]);
	for (uint32_t leaf = 1; costs && leaf < profile->stacks.len; leaf++) {
		for (uint32_t stack = values[leaf] ? leaf : 0; stack; stack = stacks[stack].caller) {
			uint32_t location = stacks[stack].location;

			if (!marks[location] || last_stacks[location] == leaf)
				continue;
			last_stacks[location] = leaf;
			costs[location].total += values[leaf];
			costs[location].self += stack == leaf ? values[leaf] : 0;
		}
	}
	return costs;
}

/* A caller in generated code has no address, so its calls are no part of it. */
static bool annotate(struct annotation *a, uint32_t function)
{
	const struct tk_profile *profile = a->listing->profile;
	tk_auto_free bool *marks = mark_locations(profile, function);
	tk_auto_free struct cost *costs = marks ? cost_locations(a->listing, marks) : NULL;

	for (uint32_t id = 1; costs && id < profile->locations.len; id++) {
		size_t listing;
		size_t index;

		if (!costs[id].total)
			continue;
		if (!tk_instructions_add(&a->all, id, &listing, &index) ||
		    !tk_vec_resize(&a->costs, a->all.list.len) ||
		    !tk_vec_resize(&a->parts, a->all.listings.len))
			return false;
		a->parts.at[listing].listing = listing;
		a->parts.at[listing].key -=
			profile->locations.at[id].binary ? costs[id].total : costs[id].self;
		if (index != SIZE_MAX) {
			a->costs.at[index].self += costs[id].self;
			a->costs.at[index].total += costs[id].total;
		}
	}
	for (size_t i = 0; i < a->parts.len; i++)
		a->parts.at[i].key--;
	return costs && tk_vec_sort_by_key(&a->parts);
}

static const char *text_of(const struct annotation *a, uint32_t id)
{
	return tk_strings_get(&a->all.texts, id);
}

/* "" if it is not there, or has changed. */
static const char *source_of(struct annotation *a, const struct tk_instruction *instruction)
{
	struct tk_source_text *source = &a->source;

	if (a->source_file != instruction->file) {
		tk_source_clear(source);
		*source = (struct tk_source_text){ 0 };
		a->source_file = instruction->file;
		if (tk_source_read(source, &a->listing->sources, a->listing->profile,
		                   text_of(a, instruction->file)) &&
		    !source->has_changed)
			tk_source_split(source);
	}
	const char *text = instruction->line && instruction->line <= source->lines.len
	                       ? source->lines.at[instruction->line - 1]
	                       : "";
	return text + strspn(text, " ");
}

static void print_place(struct annotation *a, const struct tk_instruction *instruction)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint32_t name = instruction->inlined;

	tk_buffer_printf(&text, "%s:%u", tk_basename(text_of(a, instruction->file)), instruction->line);
	if (name && tk_shorten_names(&a->all.texts, &name, 1))
		tk_buffer_printf(&text, " in %s", text_of(a, name));
	tk_buffer_printf(&text, "  %s", source_of(a, instruction));
	tk_listing_print_name(a->listing, fprintf(a->listing->out, "%17s", ""),
	                      tk_buffer_string(&text));
	fputc('\n', a->listing->out);
}

static void print_instruction(const struct annotation *a, size_t index)
{
	const struct tk_instruction *instruction = &a->all.list.at[index];
	const struct cost *cost = &a->costs.at[index];
	const char *way = !instruction->target_addr                       ? " "
	                  : instruction->target_addr <= instruction->addr ? "↑"
	                                                                  : "↓";
	FILE *out = a->listing->out;
	int taken = cost->total
	                ? fprintf(out, " %5.1f%%  %5.1f%%", tk_percent(cost->self, a->listing->whole),
	                          tk_percent(cost->total, a->listing->whole))
	                : fprintf(out, "%15s", "");

	taken += fprintf(out, "  %s %8" PRIx64 " %s ", instruction->is_target ? "→" : " ",
	                 instruction->addr, way);
	tk_listing_print_name(a->listing, taken, text_of(a, instruction->text));
	fputc('\n', out);
}

static void print_heading(const struct annotation *a, const struct tk_code_listing *code)
{
	static const char *const tiers[] = { "", ", interpreted", ", compiled quickly", ", optimised" };
	const struct tk_profile *profile = a->listing->profile;
	const struct tk_frame *frame = &profile->frames.at[code->frame];
	FILE *out = a->listing->out;

	fputs("   Self   Total     Address   ", out);
	tk_text_write(out, tk_function_short_name(profile, frame->function), TK_ESCAPE_PLAIN);
	fputs("  [", out);
	tk_text_write(out, tk_basename(tk_profile_function_path(profile, frame->function)),
	              TK_ESCAPE_PLAIN);
	fprintf(out, "%s]\n", frame->tier < TK_COUNT(tiers) ? tiers[frame->tier] : "");
}

static void print_text(struct annotation *a, const struct tk_code_listing *code)
{
	const struct tk_instruction *place = NULL;
	bool is_in_gap = false;

	print_heading(a, code);
	for (size_t i = code->first; i < code->end; i++) {
		const struct tk_instruction *instruction = &a->all.list.at[i];
		bool is_shown = tk_instruction_is_shown(&a->all, code, i);

		if (!is_shown && !is_in_gap)
			fprintf(a->listing->out, "%27s\n", "...");
		is_in_gap = !is_shown;
		if (is_in_gap) {
			place = NULL;
			continue;
		}
		if (instruction->line &&
		    (!place || place->line != instruction->line || place->file != instruction->file))
			print_place(a, place = instruction);
		print_instruction(a, i);
	}
}

static void print_json(const struct annotation *a, const struct tk_code_listing *code,
                       const struct tk_subject *subject, size_t *rows)
{
	const struct tk_listing *listing = a->listing;

	for (size_t i = code->first; i < code->end; i++) {
		const struct tk_instruction *instruction = &a->all.list.at[i];

		tk_listing_begin_row(listing, (*rows)++, text_of(a, instruction->text),
		                     a->costs.at[i].self);
		tk_listing_add_amount(listing, "total", a->costs.at[i].total);
		tk_listing_add_text(listing, "function",
		                    tk_function_full_name(listing->profile, subject->function));
		tk_listing_add_text(listing, "inlined", text_of(a, instruction->inlined));
		tk_listing_add_text(listing, "file", text_of(a, instruction->file));
		fprintf(listing->out, ", \"line\": %u, \"address\": \"%#" PRIx64 "\"", instruction->line,
		        instruction->addr);
		if (instruction->target_addr)
			fprintf(listing->out, ", \"jumps_to\": \"%#" PRIx64 "\"", instruction->target_addr);
	}
}

static void print_parts(struct annotation *a, const struct tk_subject *subject, size_t *rows)
{
	const struct tk_listing *listing = a->listing;

	for (size_t i = 0; i < a->parts.len; i++) {
		const struct tk_code_listing *code = &a->all.listings.at[a->parts.at[i].listing];
		double percent = tk_percent(~a->parts.at[i].key, listing->whole);

		if (listing->as_json)
			print_json(a, code, subject, rows);
		else if (!code->problem)
			print_text(a, code);
		else if (percent > 0)
			fprintf(listing->out, "  %.1f%% is not shown: %s\n", percent,
			        text_of(a, code->problem));
	}
}

static void print_problem(const struct tk_listing *listing, const char *message)
{
	fputs("\ntakibi ", listing->out);
	tk_text_write(listing->out, message, TK_ESCAPE_PLAIN);
	fputc('\n', listing->out);
}

bool tk_list_asm(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_subjects_clear) struct tk_subjects subjects = { 0 };
	struct tk_view view = tk_listing_view(listing);
	size_t most = listing->functions ? SIZE_MAX : MOST_UNASKED;
	struct tk_error first_problem = { 0 };
	size_t shown = 0;
	size_t rows = 0;

	if (!tk_subjects_find(&subjects, listing, &view, err))
		return false;
	if (listing->as_json)
		tk_listing_begin_list(listing, "asm");
	for (size_t i = 0; i < subjects.list.len && shown < most; i++) {
		const struct tk_subject *subject = &subjects.list.at[i];
		tk_auto(annotation_clear) struct annotation a = {
			listing, { listing->profile, listing->sources, .wants_all_lines = true }
		};

		if (!annotate(&a, subject->function))
			return tk_fail_memory(err);
		if (!a.all.list.len && !*first_problem.message)
			tk_error_set(&first_problem, 0, "cannot show the instructions of %s: %s",
			             tk_function_short_name(listing->profile, subject->function),
			             a.parts.len ? text_of(&a, a.all.listings.at[a.parts.at[0].listing].problem)
			                         : "it has none");
		if (!a.all.list.len)
			continue;
		if (!listing->as_json) {
			fputs(shown ? "\n" : "", listing->out);
			tk_subjects_print_heading(&subjects, listing, i);
		}
		print_parts(&a, subject, &rows);
		shown++;
	}
	if (listing->as_json)
		tk_listing_end_list(listing, rows);
	else if (shown && *first_problem.message)
		print_problem(listing, first_problem.message);
	return shown || tk_fail(err, 0, "%s", first_problem.message);
}
