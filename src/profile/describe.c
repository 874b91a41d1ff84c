#include "profile/describe.h"

#include "base/map.h"
#include "base/slice.h"
#include "base/text.h"
#include "profile/origins.h"
#include "profile/short_names.h"

/* In a map of the one value that a key has had. */
#define SEVERAL UINT64_MAX

static uint32_t keep(struct tk_profile *profile, const char *text)
{
	return *text ? tk_profile_checked(
					   profile, tk_strings_intern(&profile->description_texts, text, strlen(text)))
	             : 0;
}

static void note_value(struct tk_profile *profile, struct tk_map *values, uint64_t key,
                       uint32_t value)
{
	uint64_t known = value ? tk_map_get(values, key) : 0;

	if (value && known != value)
		profile->failed |= !tk_map_put(values, key, known ? SEVERAL : value);
}

static void give_full_names(struct tk_profile *profile)
{
	tk_auto(tk_map_clear) struct tk_map parameters = { 0 }; /* by name */
	tk_auto(tk_map_clear) struct tk_map files = { 0 };      /* by full name */
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	const struct tk_function *functions = profile->functions.at;
	struct tk_description *descriptions = profile->descriptions.at;

	for (uint32_t id = 1; id < profile->functions.len; id++)
		note_value(profile, &parameters, functions[id].name, functions[id].parameters);
	for (uint32_t id = 0; id < profile->functions.len; id++, text.len = 0) {
		tk_buffer_add_string(&text, tk_profile_function_name(profile, id));
		if (tk_map_get(&parameters, functions[id].name) == SEVERAL)
			tk_buffer_add_string(&text, tk_profile_text(profile, functions[id].parameters));
		descriptions[id].full_name = keep(profile, tk_buffer_string(&text));
		note_value(profile, &files, descriptions[id].full_name,
		           keep(profile, tk_basename(tk_profile_text(profile, functions[id].local_file))));
	}
	for (uint32_t id = 1; id < profile->functions.len; id++)
		descriptions[id].has_namesake =
			functions[id].local_file && tk_map_get(&files, descriptions[id].full_name) == SEVERAL;
	profile->failed |= text.failed;
}

/* A script's names have no arguments to fold, and their brackets mean other things. */
static void give_short_names(struct tk_profile *profile)
{
	tk_auto(tk_map_clear) struct tk_map indexes = { 0 }; /* plus 1, by full name */
	tk_auto(tk_vec_clear) TK_VEC(uint32_t) names = { 0 };
	struct tk_description *descriptions = profile->descriptions.at;

	for (uint32_t id = 1; id < profile->functions.len; id++) {
		uint32_t name = descriptions[id].full_name;

		if (profile->functions.at[id].kind == TK_KIND_NATIVE && !tk_map_get(&indexes, name) &&
		    strpbrk(tk_strings_get(&profile->description_texts, name), "<[:"))
			profile->failed |= !tk_vec_push(&names, name) || !tk_map_put(&indexes, name, names.len);
	}
	profile->failed |= !tk_shorten_names(&profile->description_texts, names.at, names.len);
	for (uint32_t id = 0; id < profile->functions.len; id++) {
		uint64_t index = tk_map_get(&indexes, descriptions[id].full_name);

		descriptions[id].short_name = index ? names.at[index - 1] : descriptions[id].full_name;
	}
}

/* Each unit of a program spells a header's path in its own way, with "." and "..". */
static uint32_t keep_path(struct tk_profile *profile, const char *path, struct tk_buffer *text)
{
	text->len = 0;
	for (struct tk_slice rest = tk_slice_of(path); rest.len;) {
		struct tk_slice part = tk_slice_take(&rest, '/');
		const uint8_t *slash = text->len ? memrchr(text->data, '/', text->len) : NULL;

		if (slash && tk_slice_is(part, ".."))
			text->len = (size_t)(slash - text->data);
		else if (part.len && !tk_slice_is(part, "."))
			tk_buffer_printf(text, "/%.*s", TK_SLICE_ARGS(part));
	}
	return keep(profile, tk_buffer_string(text));
}

static void find_same(struct tk_profile *profile)
{
	struct identity {
		uint32_t is_used, name, binary_path, file;
	};
	tk_auto(tk_table_clear) TK_TABLE(struct identity) identities = { 0 };
	tk_auto(tk_map_clear) struct tk_map firsts = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	for (uint32_t id = 1; id < profile->functions.len; id++) {
		const struct tk_function *function = &profile->functions.at[id];
		struct tk_description *description = &profile->descriptions.at[id];
		struct identity identity = {
			true, description->full_name, profile->binaries.at[function->binary].path,
			keep_path(profile, tk_profile_text(profile, function->local_file), &text)
		};
		uint32_t key = tk_profile_checked(profile, tk_table_intern(&identities, &identity));

		description->same = (uint32_t)tk_map_get(&firsts, key) ?: id;
		profile->failed |= !tk_map_put(&firsts, key, description->same);
	}
}

static void take_as_mine(struct tk_profile *profile, const struct tk_pattern *mine)
{
	for (uint32_t id = 1; id < profile->functions.len; id++) {
		struct tk_description *description = &profile->descriptions.at[id];
		uint32_t kind = profile->functions.at[id].kind;
		const char *texts[] = { tk_function_file(profile, id), tk_profile_package(profile, id),
			                    tk_profile_function_path(profile, id) };
		bool is_mine = tk_function_matches(profile, id, mine);

		for (size_t i = 0; i < TK_COUNT(texts); i++)
			is_mine = is_mine || (*texts[i] && tk_pattern_matches(mine, texts[i]));
		if (is_mine)
			description->origin = TK_ORIGIN_APP;
		else if (description->origin == TK_ORIGIN_APP ||
		         (!description->origin && kind != TK_KIND_NATIVE))
			description->origin = kind == TK_KIND_NATIVE ? TK_ORIGIN_NONE : TK_ORIGIN_GEM;
	}
}

void tk_profile_describe(struct tk_profile *profile, const struct tk_pattern *mine)
{
	profile->descriptions.len = 0;
	if (!tk_vec_reserve(&profile->descriptions, profile->functions.len)) {
		profile->failed = true;
		return;
	}
	for (uint32_t id = 0; id < profile->functions.len; id++) {
		struct tk_description stored = { id, tk_profile_origin(profile, id),
			                             .package =
			                                 keep(profile, tk_profile_package(profile, id)) };

		profile->descriptions.at[profile->descriptions.len++] = stored;
	}
	for (size_t id = 1; id < profile->frames.len; id++) {
		struct tk_description *description =
			&profile->descriptions.at[profile->frames.at[id].function];

		description->file = description->file ?: profile->frames.at[id].file;
	}
	give_full_names(profile);
	give_short_names(profile);
	find_same(profile);
	profile->failed |= !tk_judge_origins(profile);
	if (mine && mine->text)
		take_as_mine(profile, mine);
}

const char *tk_function_full_name(const struct tk_profile *profile, uint32_t function)
{
	if (function >= profile->descriptions.len)
		return tk_profile_function_name(profile, function);
	return tk_strings_get(&profile->description_texts,
	                      profile->descriptions.at[function].full_name);
}

const char *tk_function_short_name(const struct tk_profile *profile, uint32_t function)
{
	if (function >= profile->descriptions.len)
		return tk_profile_function_name(profile, function);
	return tk_strings_get(&profile->description_texts,
	                      profile->descriptions.at[function].short_name);
}

const char *tk_function_file(const struct tk_profile *profile, uint32_t function)
{
	return tk_profile_text(profile, function < profile->descriptions.len
	                                    ? profile->descriptions.at[function].file
	                                    : 0);
}

/* NULL unless it takes its file to tell it from another. */
static const char *telling_file(const struct tk_profile *profile, uint32_t function)
{
	return function < profile->descriptions.len && profile->descriptions.at[function].has_namesake
	           ? tk_basename(tk_profile_text(profile, profile->functions.at[function].local_file))
	           : NULL;
}

void tk_add_frame_name(struct tk_buffer *text, const struct tk_profile *profile, uint32_t frame,
                       bool with_line)
{
	const struct tk_frame *row = &profile->frames.at[frame];
	const char *file = telling_file(profile, row->function);

	tk_buffer_add_string(text, tk_function_short_name(profile, row->function));
	if (with_line && row->line && row->file)
		tk_buffer_printf(text, " (%s:%u)", tk_basename(tk_profile_text(profile, row->file)),
		                 row->line);
	else if (with_line && row->line)
		tk_buffer_printf(text, ":%u", row->line);
	else if (file)
		tk_buffer_printf(text, " (%s)", file);
}

bool tk_function_is_called(const struct tk_profile *profile, uint32_t function, const char *text)
{
	const char *file = telling_file(profile, function);
	struct tk_slice rest = tk_slice_of(text);

	if (strcmp(text, tk_profile_function_name(profile, function)) == 0 ||
	    strcmp(text, tk_function_full_name(profile, function)) == 0)
		return true;
	return tk_slice_drop_prefix(&rest, tk_function_short_name(profile, function)) &&
	       (!rest.len || (file && tk_slice_drop_prefix(&rest, " (") &&
	                      tk_slice_drop_suffix(&rest, ")") && tk_slice_is(rest, file)));
}

bool tk_function_matches(const struct tk_profile *profile, uint32_t function,
                         const struct tk_pattern *pattern)
{
	return pattern->text &&
	       (tk_function_is_called(profile, function, pattern->text) ||
	        tk_pattern_matches(pattern, tk_profile_function_name(profile, function)));
}
