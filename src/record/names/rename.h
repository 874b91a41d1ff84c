/* Naming a finished recording again, from debug files that were not at hand when it was made. One
 * thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Looks through the folder and all below it for ELF files with the build-ids of the profile's
 * binaries, and adds the names that they give. *matched grows by the number of binaries found. */
bool tk_name_from_folder(struct tk_profile *profile, const char *folder, size_t *matched,
                         struct tk_error *err);
