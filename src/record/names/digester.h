/* Notes a digest of each source file that a recording's frames name, so that a page can later tell
 * that a file is the one that was recorded. Files are read within the target's rights. One thread
 * at a time. */
#pragma once

#include "base/map.h"
#include "process/root.h"
#include "record/live_profile.h"

/* The digests of files that have been read, so that an unchanged one is read once. Zeroed, it is
 * empty. */
struct tk_digest_cache {
	struct tk_map by_file; /* from a hash of the inode, size and times, to an id in `digests` */
	struct tk_strings digests;
};

/* Zeroed, it is ready. */
struct tk_digester {
	struct tk_digest_cache cache;
	bool has_root; /* that of a target in a container */
	struct tk_root root;

	/* Of the live profile that it is working on. */
	struct tk_digest_progress {
		size_t done_frames;
		size_t waiting_frames; /* those before this id were there at the last look */
		uint64_t duration_ns;  /* of the live profile then */
		uint64_t read_bytes;
	} progress;
	struct tk_map seen_paths; /* by string id */
};

void tk_digester_clear(struct tk_digester *digester);

/* Adds the digests for the live profile's new frames. It takes the lock, and lets go of it while it
 * reads. `is_whole` says that the live profile will get no more frames, and that the next call is
 * for another. */
void tk_digester_catch_up(struct tk_digester *digester, struct tk_live_profile *live,
                          bool is_whole);
