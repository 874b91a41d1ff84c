#include "base/pattern.h"

#include <fnmatch.h>
#include <string.h>

bool tk_pattern_set(struct tk_pattern *pattern, const char *text, struct tk_error *err)
{
	char why[128];

	tk_pattern_clear(pattern);
	int code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
	if (!code)
		return (pattern->text = text);
	regerror(code, &pattern->regex, why, sizeof(why));
	return tk_fail(
		err, 0,
		"'%s' is no regular expression: %s\nPut a \\ before each bracket that is part of a name.",
		text, why);
}

bool tk_pattern_matches(const struct tk_pattern *pattern, const char *name)
{
	return pattern->text &&
	       (strcmp(pattern->text, name) == 0 ||
	        (!pattern->is_exact && regexec(&pattern->regex, name, 0, NULL, 0) == 0));
}

void tk_pattern_clear(struct tk_pattern *pattern)
{
	if (pattern->text && !pattern->is_exact)
		regfree(&pattern->regex);
	*pattern = (struct tk_pattern){ 0 };
}

bool tk_matches_any(const char *text, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, text, 0) != 0)
		patterns++;
	return *patterns;
}
