/* The mechanisms that recording is compared with, doing nothing. Each is built as the module
   `sitecustomize`, so that it is in place before a script starts. */

#include <Python.h>

#if defined(EMPTY_TRACE)

static int ignore(PyObject *self, PyFrameObject *frame, int event, PyObject *argument) {
    return 0;
}

static void install(void) { PyEval_SetTrace(ignore, NULL); }

#elif defined(BARE_HOOK)

static PyObject *pass_through(PyThreadState *thread, struct _PyInterpreterFrame *frame, int thrown) {
    return _PyEval_EvalFrameDefault(thread, frame, thrown);
}

static void install(void) {
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), pass_through);
}

#endif

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "sitecustomize", NULL, -1};

PyMODINIT_FUNC PyInit_sitecustomize(void) {
    install();
    return PyModule_Create(&definition);
}
