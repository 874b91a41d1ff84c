/* The instructions around a profile's locations. Only bytes that are known to be the recorded ones
 * are used: a file's, if it has the recorded build-id or is the very file unchanged; and for
 * generated code, the copy in the recording. One thread at a time. */
#pragma once

#include "base/map.h"
#include "format/sources.h"
#include "object/symbolizer.h"

struct tk_instruction {
	uint64_t addr;        /* in its binary, or for generated code in memory */
	uint64_t target_addr; /* of a jump within its listing, or 0 */
	uint32_t size;
	uint32_t line;
	/* These are in the texts. */
	uint32_t text;
	uint32_t file;
	uint32_t inlined; /* the innermost function, if that was inlined here */
	bool is_target;   /* of a jump */
	uint32_t frame;   /* the profile's, if it was sampled */
};

/* The machine code of one function, or of one part or one compilation of it. */
struct tk_code_listing {
	uint32_t frame;   /* a frame of that function, which was not inlined */
	uint32_t problem; /* in the texts: why it has no instructions; or 0 */
	size_t first;
	size_t end;
};

/* Zeroed but for the first members, it is empty. */
struct tk_instructions {
	const struct tk_profile *profile;
	struct tk_source_finder files;
	bool wants_all_lines; /* and not only those of sampled instructions; that can take seconds */

	TK_VEC(struct tk_instruction) list;
	TK_VEC(struct tk_code_listing) listings;
	struct tk_strings texts;
	struct tk_readers readers; /* of the files that were read */

	uint32_t *location_frames;
	TK_VEC(struct tk_code_file) binaries;
	struct tk_map listing_ids; /* plus 1, by where they start */
};

void tk_instructions_clear(struct tk_instructions *all);

/* Finds or makes the listing that holds a location, and marks its instruction as sampled. The
 * indexes are of those two; the second is SIZE_MAX if the listing has a problem. False when memory
 * runs out. */
bool tk_instructions_add(struct tk_instructions *all, uint32_t location, size_t *listing,
                         size_t *instruction);

/* Of a long listing, only what is near a sampled instruction is worth showing. */
bool tk_instruction_is_shown(const struct tk_instructions *all,
                             const struct tk_code_listing *listing, size_t index);
