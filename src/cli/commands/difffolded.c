#include "cli/commands/difffolded.h"

#include "cli/io/event.h"
#include "cli/io/input.h"
#include "cli/say.h"
#include "format/folds.h"
#include "format/format.h"

static bool add_profile(struct tk_folds *folds, struct tk_input *input, struct tk_reading *reading,
                        struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto(tk_stream_clear) struct tk_stream text = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!tk_input_read_open(reading, input, profile, err))
		return false;
	tk_say_other_events(profile, &(struct tk_view){ 0 });
	tk_profile_name_the_rest(profile);
	FILE *memory = tk_buffer_open(&bytes);
	bool ok =
		memory && tk_format_folded.write(profile, &(struct tk_write_options){ 0 }, memory, err);
	if (!tk_buffer_close(memory) || !ok)
		return tk_fail_memory(err);
	tk_stream_of_bytes(&text, tk_buffer_reader(&bytes));
	return tk_folds_add(folds, &text, &input->notes, err) && !tk_stream_failed(&text, err);
}

static bool add_side(struct tk_folds *folds, const char *name, struct tk_reading *reading,
                     struct tk_error *err)
{
	tk_auto(tk_input_close) struct tk_input input = { 0 };

	if (!tk_input_open(&input, name, err))
		return false;
	if (input.content != TK_CONTENT_FOLDED)
		return add_profile(folds, &input, reading, err);
	return tk_input_settle(&input, tk_folds_add(folds, &input.stream, &input.notes, err), reading,
	                       err);
}

int tk_difffolded(char *const names[2], bool scales, bool strips_hex)
{
	tk_auto(tk_folds_clear) struct tk_folds folds = { TK_COUNTS_BEFORE, .strips_hex = strips_hex };
	struct tk_reading reading = { 0 };
	struct tk_error err = { 0 };
	bool ok = add_side(&folds, names[0], &reading, &err);

	folds.counts = TK_COUNTS_AFTER;
	tk_buffer_results();
	if (!ok || !add_side(&folds, names[1], &reading, &err) ||
	    !(tk_folds_write_comparison(tk_folds_tree(&folds), scales, stdout) ||
	      tk_fail_memory(&err)) ||
	    !tk_flush_results(&err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return reading.was_damaged ? TK_EXIT_FAILURE : TK_EXIT_OK;
}
