/* The table of valid handles, and the simulator's other small services. */
#include "tests/sim/object.h"

#include <time.h>

static struct object *valid;
static struct object *spares[KIND_COUNT];

uint64_t next_serial(void)
{
    static uint64_t last;
    return ++last;
}

void *must_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        abort();
    return memory;
}

uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void *object_create(enum kind kind, size_t bytes, CUcontext context)
{
    struct object *object = spares[kind];
    if (object) {
        spares[kind] = object->next_spare;
        memset(object, 0, bytes);
    } else {
        object = must_allocate(bytes);
    }
    *object = (struct object){
        .handle = object, .kind = kind, .serial = next_serial(), .context = context};
    HASH_ADD_PTR(valid, handle, object);
    return object;
}

bool object_is(const void *handle, enum kind kind)
{
    struct object *object;
    HASH_FIND_PTR(valid, &handle, object);
    return object && object->kind == kind;
}

void *object_of(CUcontext context, enum kind kind)
{
    struct object *object = valid;
    while (object && (object->kind != kind || object->context != context))
        object = object->hh.next;
    return object;
}

void object_retire(struct object *object)
{
    HASH_DEL(valid, object);
    object->serial = 0;
}

void object_recycle(struct object *object)
{
    LL_PREPEND2(spares[object->kind], object, next_spare);
}

void object_destroy(struct object *object)
{
    object_retire(object);
    object_recycle(object);
}
