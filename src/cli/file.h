/* A file that is written beside its path and then moved there, so that a failure leaves what was
 * there before. Devices and pipes are written directly. Main thread only. */
#pragma once

#include "base/error.h"

struct tk_file {
	const char *name; /* as the user gave it; "-" is standard output */
	int fd;           /* -1 when closed */
	char *path;       /* with links resolved; NULL if it is written directly */
	char *temporary;  /* NULL once it is in place */
};

/* Opens file->name, and makes sure that it takes bytes. Under sudo it belongs to the caller. */
bool tk_file_open(struct tk_file *file, struct tk_error *err);

/* Moves it to its path, and leaves it open. With keep_old, what was there becomes PATH.old. */
bool tk_file_place(struct tk_file *file, bool keep_old, struct tk_error *err);

/* Removes it, unless it was placed. */
void tk_file_close(struct tk_file *file);
