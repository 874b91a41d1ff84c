/* Matching names and commands, for the runtimes' tables. Any thread. */
#pragma once

#include "base/pattern.h"
#include "base/reader.h"

/* Whether one of the patterns fits a program that the word names. A word can be a whole command, as
 * after `sh -c`. */
bool tk_command_has(const char *word, const char *const *patterns);

/* Whether the bytes begin a script that has this text, as the shims of version managers do. */
bool tk_script_mentions(struct tk_reader file_start, const char *text);
