/* The reader of JFR files, for the table of formats. One thread per profile. */
#pragma once

#include "format/format.h"

enum tk_read_result tk_jfr_read(struct tk_profile *empty, struct tk_reader bytes,
                                struct tk_error *err);
