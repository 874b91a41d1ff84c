/* A C program that starts Python after a while, and runs a script in it. */
#include <Python.h>

#include "../spin.h"

static KEEP int run_script(const char *script)
{
	int status = PyRun_SimpleString(script);

	STAY();
	return status;
}

int main(__attribute__((unused)) int count, char **words)
{
	SPIN(0.2);
	Py_Initialize();
	int status = run_script(words[1]);
	return Py_FinalizeEx() || status;
}
