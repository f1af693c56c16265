/* A Python interpreter that is loaded with dlopen, from the library that LIBPYTHON names. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *python = dlopen(getenv("LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = python ? (int (*)(int, char **))dlsym(python, "Py_BytesMain") : NULL;

    return run ? run(argc, argv) : EXIT_FAILURE;
}
