// SPDX-License-Identifier: GPL-2.0-only
/* rdsx._memory: two things about memory that neither Python 3.9 nor cffi can do. */
#include <Python.h>

static int lend_memory(PyObject *self, Py_buffer *view, int flags)
{
	PyObject *memory = PyObject_GetAttrString(self, "memory");
	int err;

	view->obj = NULL;
	if (!memory)
		return -1;
	err = PyObject_GetBuffer(memory, view, flags);
	Py_DECREF(memory);
	return err;
}

static PyType_Slot exporter_slots[] = {
	{ Py_tp_doc, "A buffer whose bytes are those of its attribute 'memory'." },
	{ Py_bf_getbuffer, lend_memory },
	{}
};

static PyType_Spec exporter_spec = {
	.name = "rdsx._memory.Exporter",
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.slots = exporter_slots,
};

static PyObject *keep_for_ever(PyObject *module, PyObject *object)
{
	Py_INCREF(object);
	Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
	{ "keep_for_ever", keep_for_ever, METH_O, "Let an object outlive the interpreter." },
	{}
};

static PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "rdsx._memory",
	.m_methods = functions,
};

PyMODINIT_FUNC PyInit__memory(void)
{
	PyObject *module = PyModule_Create(&definition);
	PyObject *exporter = module ? PyType_FromSpec(&exporter_spec) : NULL;

	if (!exporter || PyModule_AddType(module, (PyTypeObject *)exporter))
		Py_CLEAR(module);
	Py_XDECREF(exporter);
	return module;
}
