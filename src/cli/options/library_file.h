/* Files of the libraries that takibi carries within it. A command can outlive takibi, and go on
 * starting programs that load them. So they are never removed, and have their checksums in their
 * names. Main thread only. */
#pragma once

#include "base/buffer.h"

/* Replaces `path` with that of a file which has these bytes, in a folder that no other user can
 * change. */
bool tk_library_file(const char *name, struct tk_reader bytes, struct tk_buffer *path,
                     struct tk_error *err);
