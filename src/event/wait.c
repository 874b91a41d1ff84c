#include "event/wait.h"

#include <string.h>

void tk_wait_set(struct tk_wait *wait, enum tk_reason reason, const char *on)
{
	static const char cut[] = "…";
	size_t len = strlen(on);
	bool is_long = len >= sizeof(wait->on);

	wait->reason = reason;
	snprintf(wait->on, sizeof(wait->on), "%s%s", is_long ? cut : "",
	         on + (is_long ? len - (sizeof(wait->on) - sizeof(cut)) : 0));
}
