#include "report/places.h"

#include "profile/describe.h"
#include "runtime/reasons.h"

#define MOST_FRAMES 1024
/* A program's own way to wait, such as PostgreSQL's, has this many frames at most. */
#define DEEPEST_WAIT 12
/* In text, callers after the first are left out beyond this many characters of names. */
#define LONGEST_NAMES 60

/* A stack's place is its innermost frame of the highest rank. */
enum rank {
	UNRANKED,
	KERNEL,
	WAITING,
	LIBRARY,
	PACKAGE,
	OWN_UNNAMED,
	OWN,
};

bool tk_places_build(struct tk_places *places, const struct tk_profile *profile, uint32_t metric,
                     struct tk_error *err)
{
	struct tk_view view = { metric, .measure = TK_MEASURE_WEIGHT, .frames = TK_FRAMES_ALL,
		                    .by_waker = true };

	if (!tk_flat_build(&places->flat, profile, &view, err))
		return false;
	places->function_ranks = calloc(profile->functions.len, sizeof(*places->function_ranks));
	return (places->function_ranks && tk_vec_resize(&places->list, 1)) || tk_fail_memory(err);
}

void tk_places_clear(struct tk_places *places)
{
	tk_flat_clear(&places->flat);
	tk_table_clear(&places->list);
	tk_map_clear(&places->of_steps);
	free(places->function_ranks);
}

static enum rank rank_function(const struct tk_lens *lens, uint32_t id)
{
	const struct tk_function *function = &lens->profile->functions.at[id];
	const char *name = tk_profile_function_name(lens->profile, id);
	enum tk_category category = tk_lens_category(lens, id);
	bool is_managed = tk_kind_is_managed(function->kind);
	bool is_unnamed = function->flags & TK_FUNCTION_UNNAMED;

	if (category == TK_CATEGORY_KERNEL)
		return KERNEL;
	if (tk_wait_rule_for(lens->profile, id))
		return WAITING;
	if (category <= TK_CATEGORY_JIT && (is_managed || !tk_only_waits_or_wakes(name)))
		return is_unnamed ? OWN_UNNAMED : OWN;
	if (category == TK_CATEGORY_GEM || category == TK_CATEGORY_INCOMPLETE ||
	    function->kind == TK_KIND_WAKER)
		return PACKAGE;
	return is_unnamed || tk_profile_is_plumbing(lens->profile, id) ? KERNEL : LIBRARY;
}

static enum rank rank_at(struct tk_places *places, uint32_t step)
{
	uint32_t function = tk_flat_frame(&places->flat, step)->function;
	uint8_t *rank = &places->function_ranks[function];

	return *rank = *rank ?: (uint8_t)rank_function(&places->flat.lens, function);
}

/* The caller of the outermost native function that only waits. */
static uint32_t leave_waiting(struct tk_places *places, uint32_t leaf)
{
	const struct tk_profile *profile = places->flat.lens.profile;
	uint32_t start = leaf;

	for (uint32_t step = leaf, depth = 0; step && depth < DEEPEST_WAIT;
	     step = tk_flat_caller(&places->flat, step)) {
		if (tk_kind_is_managed(
				profile->functions.at[tk_flat_frame(&places->flat, step)->function].kind))
			break;
		depth += rank_at(places, step) != KERNEL;
		if (rank_at(places, step) == WAITING && tk_flat_caller(&places->flat, step))
			start = tk_flat_caller(&places->flat, step);
	}
	return start;
}

uint32_t tk_place_of(struct tk_places *places, uint32_t leaf)
{
	const struct tk_profile *profile = places->flat.lens.profile;
	struct tk_place place = { 0 };
	enum rank best = UNRANKED;
	size_t count = 0;
	uint32_t id = (uint32_t)tk_map_get(&places->of_steps, leaf);

	if (!leaf || id)
		return id;
	for (uint32_t step = leave_waiting(places, leaf), n = 0; step && n < MOST_FRAMES;
	     step = tk_flat_caller(&places->flat, step), n++) {
		const struct tk_frame *frame = tk_flat_frame(&places->flat, step);
		const struct tk_function *function = &profile->functions.at[frame->function];
		enum rank rank = rank_at(places, step);

		if (rank > best) {
			place = (struct tk_place){ .file = frame->file,
				                       .line = frame->file ? frame->line : 0,
				                       .is_in_library =
				                           rank < OWN_UNNAMED &&
				                           tk_lens_category(&places->flat.lens, frame->function) !=
				                               TK_CATEGORY_INCOMPLETE };
			best = rank;
			count = 0;
		}
		if (rank == best && count < TK_PLACE_DEPTH && function->name)
			place.functions[count++] = tk_same_function(profile, frame->function);
	}
	if (count &&
	    !((id = tk_table_intern(&places->list, &place)) && tk_map_put(&places->of_steps, leaf, id)))
		places->failed = true;
	return id;
}

void tk_place_print(const struct tk_profile *profile, const struct tk_place *place, FILE *out)
{
	size_t len = strlen(tk_function_short_name(profile, place->functions[0]));

	tk_text_write(out, tk_function_short_name(profile, place->functions[0]), TK_ESCAPE_PLAIN);
	if (place->line) {
		fputs(" (", out);
		tk_text_write(out, tk_basename(tk_profile_text(profile, place->file)), TK_ESCAPE_PLAIN);
		fprintf(out, ":%u)", place->line);
	}
	for (size_t i = 1; i < TK_PLACE_DEPTH && place->functions[i]; i++) {
		len += strlen(tk_function_short_name(profile, place->functions[i]));
		if (i > 1 && len > LONGEST_NAMES)
			break;
		fputs(" < ", out);
		tk_text_write(out, tk_function_short_name(profile, place->functions[i]), TK_ESCAPE_PLAIN);
	}
}

void tk_place_print_json(const struct tk_profile *profile, const struct tk_place *place, FILE *out)
{
	fputs("\"name\": ", out);
	tk_text_write_json(out, tk_function_full_name(profile, place->functions[0]));
	fputs(", \"file\": ", out);
	tk_text_write_json(out, tk_profile_text(profile, place->file));
	fprintf(out, ", \"line\": %u, \"callers\": [", place->line);
	for (size_t i = 1; i < TK_PLACE_DEPTH && place->functions[i]; i++) {
		fputs(i > 1 ? ", " : "", out);
		tk_text_write_json(out, tk_function_full_name(profile, place->functions[i]));
	}
	fputc(']', out);
}
