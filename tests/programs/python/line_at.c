/* takibi's decoder of tables of lines, for lines.py to hold against Python's own. */
#include "base/util.h"
#include "runtime/python/lines.h"

uint32_t line_at(int minor, const uint8_t *table, int len, uint32_t first_line, int32_t position)
{
	tk_auto(tk_vec_clear) tk_python_lines lines = { 0 };

	tk_python_decode_lines(&lines, minor, tk_reader_of(table, (size_t)len), first_line);
	return tk_python_line_at(&lines, position, first_line);
}
