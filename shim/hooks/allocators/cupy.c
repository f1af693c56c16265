/* CuPy's pool reports only to hooks written in Python, so one is installed while CuPy is imported.
 * It costs microseconds for each array, so with no knob that asks for diagnosis it waits for the
 * first capture. CuPy keeps its hooks by thread, so each thread that `threading` starts from then
 * on installs it too. */
#include "shim/hooks/allocators/cupy.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "shim/hooks/allocators/reporting.h"
#include "shim/hooks/process.h"
#include "shim/interpose/loader.h"
#include "shim/report/knobs.h"
#include "shim/state/python.h"
#include "shim/state/registry.h"
#include "util/stack.h"

/* All are in Python's stable ABI. They are null unless the process began with an interpreter. */
#define FROM_PYTHON __attribute__((weak, visibility("default")))
FROM_PYTHON int Py_AddPendingCall(int (*call)(void *), void *argument);
FROM_PYTHON void *Py_CompileString(const char *source, const char *file, int start);
FROM_PYTHON void *Py_BuildValue(const char *format, ...);
FROM_PYTHON void *PyEval_GetBuiltins(void);
FROM_PYTHON void *PyEval_EvalCode(void *code, void *globals, void *locals);
FROM_PYTHON void PyErr_Clear(void);
FROM_PYTHON void Py_DecRef(void *object);

enum {
    PY_FILE_INPUT = 257
};

/* It raises until CuPy's module is ready. The defaults outlast the globals when Python exits. */
static const char INSTALL[] =
    "import sys, threading\n"
    "class Hook(sys.modules['cupy.cuda.memory_hook'].MemoryHook):\n"
    "    from ctypes import PYFUNCTYPE, c_size_t\n"
    "    name = 'cgshim'\n"
    "    def malloc_postprocess(self, mem_ptr, mem_size,\n"
    "                           tell=PYFUNCTYPE(None, c_size_t, c_size_t)(allocated), **rest):\n"
    "        tell(mem_ptr, mem_size)\n"
    "    def free_preprocess(self, mem_ptr, tell=PYFUNCTYPE(None, c_size_t)(freed), **rest):\n"
    "        tell(mem_ptr)\n"
    "Hook().__enter__()\n"
    "def bootstrap(thread, hook=Hook(), original=threading.Thread._bootstrap_inner):\n"
    "    hook.__enter__()\n"
    "    original(thread)\n"
    "threading.Thread._bootstrap_inner = bootstrap\n";

/* The pool does not list its blocks, but the collector knows each pointer to one. */
static const char LIST_BLOCKS[] =
    "import ctypes, gc, sys\n"
    "memory = sys.modules['cupy.cuda.memory']\n"
    "tell = ctypes.PYFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)(found)\n"
    "for block in {each.mem for each in gc.get_objects() if type(each) is memory.MemoryPointer}:\n"
    "    if type(block) is memory.PooledMemory and block.ptr:\n"
    "        tell(block.ptr, block.size)\n"
    "block = None\n";

static atomic_bool is_awaited; /* CuPy is being imported, and has no hook of ours yet */
static atomic_bool awaits_capture;

static void allocated(const void *base, size_t size)
{
    reporting_allocated(POOL_CUPY, base, size, 0);
}

static void found(const void *base, size_t size)
{
    registry_note_earlier_block((uintptr_t)base, size, POOL_CUPY);
}

static bool run(const char *source)
{
    void *code = Py_CompileString(source, "<cgshim>", PY_FILE_INPUT);
    void *globals =
        code ? Py_BuildValue("{sOsssksksk}", "__builtins__", PyEval_GetBuiltins(), "__name__",
                             "cgshim", "allocated", (uintptr_t)allocated, "freed",
                             (uintptr_t)reporting_freed, "found", (uintptr_t)found)
             : NULL;
    void *result = globals ? PyEval_EvalCode(code, globals, globals) : NULL;

    PyErr_Clear();
    Py_DecRef(result);
    Py_DecRef(globals);
    Py_DecRef(code);
    return result != NULL;
}

static bool is_wanted(void)
{
    return process_takes_calls() && knobs.mode != MODE_OFF &&
           (knobs.dump || knobs.audit == AUDIT_ERROR || knobs.realign == REALIGN_COPY ||
            knobs.mode == MODE_OBSERVE);
}

/* Python calls this on its main thread, with the GIL, between two instructions. */
static int try_install(void *unused)
{
    (void)unused;
    if (is_awaited && (!is_wanted() || run(INSTALL))) {
        is_awaited = false;
        awaits_capture = !is_wanted();
    }
    return 0;
}

static int install_late(void *unused)
{
    (void)unused;
    if (run(INSTALL))
        run(LIST_BLOCKS);
    stack_clear_below(STACK_OF_A_LAUNCH); /* as the audit did, before all these addresses came by */
    return 0;
}

/* Only on the main thread does the hook come before the capture's first launch. */
void cupy_note_capture(void)
{
    if (awaits_capture && knobs.audit != AUDIT_OFF && gettid() == getpid()) {
        awaits_capture = false;
        Py_AddPendingCall(install_late, NULL);
    }
}

/* Each extension module that follows CuPy's module of hooks is a chance to find that one ready. */
static void note_module(const char *symbol)
{
    python_note_module();
    if (strcmp(symbol, "PyInit_memory_hook") == 0)
        is_awaited = true;
    else if (is_awaited && Py_AddPendingCall)
        Py_AddPendingCall(try_install, NULL);
}

EARLY void cupy_note_symbol(const char *name)
{
    if (loader_name_starts_with(name, "PyInit_"))
        note_module(name);
}
