/* An extension that burns time with the GIL and without it, and that calls back. */
#include <Python.h>

#include "../spin.h"

static KEEP void burn(long steps)
{
	COUNT_TO(steps);
}

static PyObject *burn_with_gil(__attribute__((unused)) PyObject *module, PyObject *steps)
{
	burn(PyLong_AsLong(steps));
	Py_RETURN_NONE;
}

static PyObject *burn_without_gil(__attribute__((unused)) PyObject *module, PyObject *steps)
{
	long count = PyLong_AsLong(steps);
	PyThreadState *state = PyEval_SaveThread();

	burn(count);
	PyEval_RestoreThread(state);
	Py_RETURN_NONE;
}

static PyObject *call_back(__attribute__((unused)) PyObject *module, PyObject *function)
{
	PyObject *result = PyObject_CallNoArgs(function);

	STAY();
	return result;
}

static PyObject *leak(__attribute__((unused)) PyObject *module, PyObject *size)
{
	return PyLong_FromVoidPtr(malloc(PyLong_AsSize_t(size)));
}

PyMODINIT_FUNC PyInit_burner(void)
{
	static PyMethodDef methods[] = {
		{ "with_gil", burn_with_gil, METH_O, NULL },
		{ "without_gil", burn_without_gil, METH_O, NULL },
		{ "call_back", call_back, METH_O, NULL },
		{ "leak", leak, METH_O, NULL },
		{ 0 },
	};
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "burner", .m_methods = methods };
	PyObject *module = PyModule_Create(&definition);

#ifdef Py_GIL_DISABLED
	PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
	return module;
}
