/* What OCaml's runtime looks like on this CPU. Any thread. */
#pragma once

#include "base/reader.h"
#include "runtime/ocaml/recipe.h"

/* Whether this part of an .eh_frame section describes OCaml's call to C. */
bool tk_ocaml_has_call_cfi(struct tk_reader eh_frame);

/* False unless the code is that of caml_c_call. It fills the offsets in the domain's state. */
bool tk_ocaml_read_offsets(struct tk_reader code, struct tk_ocaml_recipe *recipe);

/* From the thread pointer to the last TK_OCAML_TLS_WORDS of a program's thread-local variables. */
int64_t tk_ocaml_tls_offset(void);
