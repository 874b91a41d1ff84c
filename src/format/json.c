#include "format/json.h"

void tk_json_number(FILE *out, int64_t number)
{
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	char text[24];
	char *start = text + sizeof(text);

	do
		*--start = (char)('0' + rest % 10);
	while (rest /= 10);
	if (number < 0)
		*--start = '-';
	while (start < text + sizeof(text))
		fputc_unlocked(*start++, out);
}

void tk_json_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\"%s\":", key);
	tk_text_write_json(out, text);
}
