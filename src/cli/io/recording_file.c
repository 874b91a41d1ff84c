#include "cli/io/recording_file.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/say.h"

static bool can_be_written(struct tk_file *file)
{
	bool ok = tk_file_open(file, &(struct tk_error){ 0 });

	/* A pipe stays open: closing it would tell its reader that all is said. */
	if (!ok || file->path)
		tk_file_close(file);
	return ok;
}

bool tk_recording_choose_folder(struct tk_outputs *outputs, struct tk_output *recording,
                                struct tk_error *err)
{
	struct tk_file *file = &recording->file;

	if (can_be_written(file))
		return true;
	for (size_t i = 0; i < outputs->list.len; i++) {
		const char *other = outputs->list.at[i].file.name;
		struct stat there;

		if (tk_basename(other) != other && (lstat(other, &there) != 0 || S_ISREG(there.st_mode)))
			return tk_file_set_name(file, err, "%.*s%s", (int)(tk_basename(other) - other), other,
			                        file->name);
	}
	return true;
}

/* It is private, since its own folder may have been. */
static bool write_again(const struct tk_outputs *outputs, struct tk_output *recording,
                        const struct tk_profile *profile, const char *folder)
{
	struct tk_outputs how = *outputs;
	struct tk_file *file = &recording->file;
	struct tk_error err = { 0 };

	tk_file_close(file);
	file->replacing = TK_REPLACE_NONE;
	if (folder)
		how.readers.kind = TK_READERS_OWNER;
	recording->is_written =
		(!folder || tk_file_set_name(file, &err, "%s/%s", folder, tk_basename(file->name))) &&
		tk_outputs_write_one(&how, recording, profile, &err);
	return recording->is_written;
}

bool tk_recording_secure(const struct tk_outputs *outputs, struct tk_output *recording,
                         const struct tk_profile *profile)
{
	struct tk_file *file = &recording->file;
	bool is_whole = recording->is_written;
	struct tk_path now;

	if (!file->path || (is_whole && tk_is_file_at(file->fd, AT_FDCWD, file->name)))
		return is_whole;
	if (is_whole && tk_is_file_at(file->fd, AT_FDCWD, tk_path_of(file->fd, &now)))
		return tk_file_set_name(file, NULL, "%s", now.text);
	if (is_whole) {
		tk_say("%s was removed or replaced while it was recorded, so it is written again",
		       file->name);
		if (write_again(outputs, recording, profile, NULL))
			return true;
	}
	if (!(is_whole && write_again(outputs, recording, profile, ".")) &&
	    !write_again(outputs, recording, profile, tk_scratch_folder()))
		tk_say("cannot save the recording in %s either", tk_scratch_folder());
	return false;
}
