/* Finds a place for the recording of `record`, and for the same again if it is lost from there.
 * Main thread only. */
#pragma once

#include "cli/io/outputs.h"

/* For a recording that the user did not name. If the working folder does not take it, it goes
 * beside the first of the outputs that is a file. */
bool tk_recording_choose_folder(struct tk_outputs *outputs, struct tk_output *recording,
                                struct tk_error *err);

/* For when sampling is over; is_written says whether all of it reached the open file. A recording
 * that was moved gets its new name. One that was removed, or is not whole, is written again: at its
 * path if it can be, or else in the working folder or $TMPDIR. It says so, and is false if the
 * recording is not whole where the user wanted it. */
bool tk_recording_secure(const struct tk_outputs *outputs, struct tk_output *recording,
                         const struct tk_profile *profile);
