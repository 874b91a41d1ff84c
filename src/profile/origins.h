/* Whose code each function is: the app's, a package's, or a standard library's. A runtime says so
 * for its files as they are recorded, but for Java, whose classes do not tell where they came from.
 * Native code is judged here by its source file, or without one by its name. So an inlined
 * `std::sort` is not the app's, and other tools' profiles are judged too. One thread at a time. */
#pragma once

#include "profile/profile.h"

/* Sets the origin and the package of descriptions that have their files, and what the profile had
 * stored. False when memory runs out. */
bool tk_judge_origins(struct tk_profile *profile);
