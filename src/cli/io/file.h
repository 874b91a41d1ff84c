/* A file that is written beside its path and then moved there, so that a failure leaves what was
 * there before. Devices and pipes are written directly. Main thread only. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/readers.h"

/* What placing a file does to one that is at its path. */
enum tk_replacing {
	TK_REPLACE_ANY,
	/* Only the one that was there when this was first opened, and only if no takibi is still
	 * writing it. Otherwise this one gets a number, as in takibi-2.tkb. */
	TK_REPLACE_EARLIER,
	TK_REPLACE_NONE, /* it gets a number */
};

/* It starts with a name and no descriptor. The next two are for the owner to set. */
struct tk_file {
	const char *name; /* as the user gave it, or else own_name; "-" is standard output */
	int fd;           /* -1 when closed */
	enum tk_replacing replacing;
	struct tk_readers readers; /* of what it is made from */

	char *own_name;  /* or NULL */
	unsigned number; /* that placing has put in its name, or 0 */
	char *path;      /* with a last link resolved; NULL if it is written directly */
	char *temporary; /* NULL once it is in place */
	bool was_opened;
	struct stat earlier; /* zeroed if there was none */
};

/* Opens file->name, and makes sure that it takes bytes. Under sudo it belongs to the caller. It has
 * no more readers than file->readers, or than a file that is there already. */
bool tk_file_open(struct tk_file *file, struct tk_error *err);

/* Moves it to its path, and leaves it open. With keep_old, what was there becomes PATH.old. While
 * it is open, no other takibi replaces it. */
bool tk_file_place(struct tk_file *file, bool keep_old, struct tk_error *err);

/* Gives a file that is closed or in place another name, which it copies. Nothing moves on the disk.
 */
bool tk_file_set_name(struct tk_file *file, struct tk_error *err, const char *format, ...)
	TK_PRINTF(3);

/* Removes it, unless it was placed. It can be opened again. */
void tk_file_close(struct tk_file *file);
void tk_file_clear(struct tk_file *file);
