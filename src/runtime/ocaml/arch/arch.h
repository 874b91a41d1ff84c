/* What OCaml's runtime looks like on a CPU. Any thread. */
#pragma once

#include "base/reader.h"
#include "runtime/ocaml/recipe.h"

struct tk_ocaml_arch {
	uint16_t machine;
	/* From the thread pointer to the last TK_OCAML_TLS_WORDS of a program's thread-local variables.
	 */
	int64_t tls_offset;
	/* Whether this part of an .eh_frame section describes OCaml's call to C. */
	bool (*has_call_cfi)(struct tk_reader eh_frame);
	/* False unless the code is that of caml_c_call. It fills the offsets in the domain's state. */
	bool (*read_offsets)(struct tk_reader code, struct tk_ocaml_recipe *recipe);
};

/* It has a table for only one CPU. */
extern const struct tk_ocaml_arch tk_ocaml_arch;
