/* Finding a binary's separate debug information. A file is used only if its build-id, or else its
 * checksum, says that it belongs. Any thread. */
#pragma once

#include "object/elf.h"
#include "object/opener.h"

/* Each returns NULL if there is none. The caller frees the result. */

/* On disk: by build-id, then by .gnu_debuglink. path is the binary's own, in the target's root. */
struct tk_elf *tk_debug_file_find(const struct tk_debug_search *search, const struct tk_elf *binary,
                                  const char *path);

/* The file into which dwz moved what several debug files share. */
struct tk_elf *tk_debug_file_shared(const struct tk_debug_search *search,
                                    const struct tk_elf *debug, const char *path,
                                    bool may_download);

/* The symbols that Fedora and its kin keep in .gnu_debugdata. err is set only for damage. */
struct tk_elf *tk_debug_file_embedded(const struct tk_elf *binary, struct tk_error *err);

/* From the servers in DEBUGINFOD_URLS, if that is set. It can take as long as a download, but ends
 * soon after search->give_up says so. Silent servers cost all calls together under 10 s. */
struct tk_elf *tk_debug_file_download(const struct tk_debug_search *search, const char *build_id);
/* The warning for when that time is spent, which names the servers. */
void tk_downloads_explain(struct tk_error *err);

/* Takes fd, which may be -1. The file, if it is ELF and has this build-id. */
struct tk_elf *tk_debug_file_adopt(int fd, const char *build_id);
