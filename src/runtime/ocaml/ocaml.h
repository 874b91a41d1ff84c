/* OCaml's runtime, from 5.0 on. Its frames are native ones, so it only tells samplers which stacks
 * they lie on. Any thread. */
#pragma once

#include "runtime/ocaml/recipe.h"
#include "runtime/runtime.h"

void tk_ocaml_copy_stacks(const struct tk_vm *vm, struct tk_stack_copier *copier);
