/* Frameworks release the GIL before they allocate or launch, so Python's frame API is out of reach.
 * But a thread's own frames stand still while it is in C, and they keep their code objects alive,
 * whose names and line tables never change. So this reads CPython's structs directly.
 *
 * A release series keeps its layout. Any other interpreter is left alone. */
#include "shim/state/python.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "util/hash.h"
#include "util/inlining.h"

/* Null unless the process began with an interpreter. None of them needs the GIL. */
#define FROM_PYTHON __attribute__((weak, visibility("default")))
FROM_PYTHON const char *Py_GetVersion(void);
FROM_PYTHON int Py_IsInitialized(void);
FROM_PYTHON void *PyGILState_GetThisThreadState(void);
FROM_PYTHON int PyCode_Addr2Line(const void *code, int offset);
FROM_PYTHON extern const char PyCode_Type[];

/* Offsets and values that all the known versions share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, /* a string's length, or the number of a code object's instructions */
    TYPE_BASIC_SIZE = 32,
    BYTES_DATA = 32,
    LINE_TABLE_BYTES_HASHED = 64,
    STRING_HASH = 24,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    INSTRUCTION_SIZE = 2,
    REFERENCE_TAGS = 3,    /* from 3.14, in the low bits of a frame's pointer to its code */
    FIRST_INNER_OWNER = 3, /* frames with this owner or a later one are the interpreter's own */
    NONE = -1,
};

struct python_layout {
    const char *series;
    int thread_frame;
    int thread_base_frame; /* from 3.15 the chain ends in a frame inside the thread's state */
    int cframe_frame;      /* NONE if the thread points straight at its frame */
    int frame_previous, frame_code, frame_instruction;
    int frame_owner; /* NONE in 3.10, whose frames have an index in place of a pointer */
    int code_size;   /* from 3.11 the instructions follow */
    int code_first_line, code_file, code_name, code_lines;
    int code_version; /* a serial number, or NONE */
    int ascii_data, compact_data;
};

static const struct python_layout LAYOUTS[] = {
    {"3.10.", 24, NONE, NONE, 24, 32, 96, NONE, 176, 40, 104, 112, 120, NONE, 48, 72},
    {"3.11.", 56, NONE, 8, 48, 32, 56, 69, 184, 72, 112, 120, 136, NONE, 48, 72},
    {"3.12.", 56, NONE, 0, 8, 0, 56, 70, 192, 68, 112, 120, 136, 92, 40, 56},
    {"3.13.", 72, NONE, NONE, 8, 0, 56, 70, 200, 68, 112, 120, 136, 92, 40, 56},
    {"3.14.", 72, NONE, NONE, 8, 0, 56, 74, 208, 68, 112, 120, 136, 92, 40, 56},
    {"3.15.", 72, 80, NONE, 8, 0, 56, 74, 208, 68, 112, 120, 136, 92, 40, 56},
};

static const struct python_layout *layout;
static char version[32];
static atomic_bool has_module;

static int64_t long_at(const void *object, int64_t offset)
{
    int64_t value;

    memcpy(&value, (const char *)object + offset, sizeof value);
    return value;
}

static int32_t int_at(const void *object, int64_t offset)
{
    int32_t value;

    memcpy(&value, (const char *)object + offset, sizeof value);
    return value;
}

static const unsigned char *pointer_at(const void *object, int offset)
{
    return (const unsigned char *)(uintptr_t)long_at(object, offset);
}

/* A pre-release has letters in its version. A free-threaded or tracing build has larger object
 * headers, so that something else lies where the size of a code object is expected. */
static void identify(void)
{
    if (!Py_GetVersion)
        return;
    const char *text = Py_GetVersion();

    (void)snprintf(version, sizeof version, "%.*s", (int)strcspn(text, " "), text);
    if (!Py_IsInitialized || !PyGILState_GetThisThreadState || !PyCode_Addr2Line || !PyCode_Type ||
        version[strspn(version, "0123456789.")] != '\0')
        return;
    for (size_t i = 0; i < sizeof LAYOUTS / sizeof *LAYOUTS; i++) {
        if (strncmp(version, LAYOUTS[i].series, strlen(LAYOUTS[i].series)) == 0 &&
            long_at(PyCode_Type, TYPE_BASIC_SIZE) == LAYOUTS[i].code_size)
            layout = &LAYOUTS[i];
    }
}

enum python_support python_support(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, identify);
    if (layout)
        return PYTHON_READABLE;
    if (Py_GetVersion)
        return PYTHON_UNKNOWN;
    return has_module ? PYTHON_LOADED_LATER : PYTHON_ABSENT;
}

void python_note_module(void)
{
    has_module = true;
}

const char *python_version(void)
{
    if (python_support() == PYTHON_LOADED_LATER)
        return "(loaded with dlopen)";
    return python_support() == PYTHON_ABSENT ? NULL : version;
}

/* Finalisation marks the interpreter as ended, and then frees the states of daemon threads, though
 * not their frames. So what was read from a state is good only if there is no mark after the read.
 */
static const unsigned char *read_state(const void *state, int offset)
{
    if (!state)
        return NULL;
    const void *const *field = (const void *)((const char *)state + offset);
    const unsigned char *value = __atomic_load_n(field, __ATOMIC_ACQUIRE);

    return Py_IsInitialized() ? value : NULL;
}

/* `end` is where the chain of frames stops. It may be freed at any time, so it is never read. */
static const unsigned char *innermost_frame(const unsigned char **end)
{
    if (python_support() != PYTHON_READABLE || !Py_IsInitialized())
        return NULL;
    const void *state = PyGILState_GetThisThreadState();

    if (layout->thread_base_frame != NONE)
        *end = read_state(state, layout->thread_base_frame);
    const unsigned char *frame = read_state(state, layout->thread_frame);

    return layout->cframe_frame == NONE ? frame : read_state(frame, layout->cframe_frame);
}

/* Returns false for a frame that runs no code of the program's, or has not begun to. */
static bool read_frame(const unsigned char *frame, struct python_frame *found)
{
    if (layout->frame_owner != NONE && frame[layout->frame_owner] >= FIRST_INNER_OWNER)
        return false;
    int64_t address = long_at(frame, layout->frame_code) & ~(int64_t)REFERENCE_TAGS;
    const void *code = (const void *)(uintptr_t)address;

    if (!code || pointer_at(code, OBJECT_TYPE) != (const void *)PyCode_Type)
        return false;
    if (layout->frame_owner == NONE) {
        *found = (struct python_frame){code,
                                       int_at(frame, layout->frame_instruction) * INSTRUCTION_SIZE};
        return found->offset >= 0;
    }
    int64_t offset = long_at(frame, layout->frame_instruction) - address - layout->code_size;

    *found = (struct python_frame){code, (int)offset};
    return offset >= 0 && offset < long_at(code, OBJECT_SIZE) * INSTRUCTION_SIZE;
}

SHARED_FAST_PATH uint32_t python_read_frames(struct python_frame frames[restrict PYTHON_MAX_FRAMES])
{
    const unsigned char *end = NULL;
    const unsigned char *frame = innermost_frame(&end);
    uint32_t count = 0;

    while (frame && frame != end && count < PYTHON_MAX_FRAMES) {
        count += read_frame(frame, &frames[count]);
        frame = pointer_at(frame, layout->frame_previous);
    }
    return count;
}

struct python_text {
    const unsigned char *data;
    size_t length;
    size_t width; /* of a character: 1, 2 or 4 bytes */
};

/* Only an instance of a subclass of str keeps its characters elsewhere. It reads as empty. */
static struct python_text text_of(const unsigned char *string)
{
    unsigned state = string[STRING_STATE];

    return (struct python_text){
        .data = string + (state & STRING_IS_ASCII ? layout->ascii_data : layout->compact_data),
        .length = state & STRING_IS_COMPACT ? (size_t)long_at(string, OBJECT_SIZE) : 0,
        .width = state >> 2 & 7,
    };
}

/* The interpreter has hashed most names of files already. */
static uint64_t hash_string(const unsigned char *string)
{
    int64_t known = long_at(string, STRING_HASH);
    struct python_text text = text_of(string);

    return known != NONE ? (uint64_t)known : hash_bytes(0, text.data, text.length * text.width);
}

/* Code that is compiled and dropped, as a notebook's cells are, leaves its address to the next. So
 * its file counts too, and under a name such as "<string>", which many share, its table of lines.
 */
uint64_t python_frame_key(struct python_frame frame)
{
    const unsigned char *file = pointer_at(frame.code, layout->code_file);
    uint64_t place =
        (uint64_t)int_at(frame.code, layout->code_first_line) << 32 | (uint32_t)frame.offset;
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)frame.code), place) + hash_string(file);
    struct python_text name = text_of(file);

    if (name.length > 0 && name.data[0] != '<')
        return key;
    const unsigned char *lines = pointer_at(frame.code, layout->code_lines);

    return hash_bytes(key, lines + BYTES_DATA,
                      MIN((size_t)long_at(lines, OBJECT_SIZE), LINE_TABLE_BYTES_HASHED));
}

SHARED_FAST_PATH uint64_t python_frames_tag(const struct python_frame *frames, uint32_t count)
{
    uint64_t tag = 0;

    for (const struct python_frame *frame = frames; frame < frames + count; frame++) {
        uint64_t serial =
            layout->code_version == NONE ? 0 : (uint32_t)int_at(frame->code, layout->code_version);

        /* The serial number is 0 once they have run out. */
        tag = hash_mix(tag, LIKELY(serial) ? hash_mix(0, serial) + (uintptr_t)frame->code +
                                                 (uint32_t)frame->offset
                                           : python_frame_key(*frame));
    }
    return tag;
}

static uint32_t character_at(struct python_text text, size_t index)
{
    uint16_t narrow;

    if (text.width == sizeof(uint32_t))
        return (uint32_t)int_at(text.data, (int64_t)(index * text.width));
    if (text.width == 1)
        return text.data[index];
    memcpy(&narrow, text.data + index * text.width, sizeof narrow);
    return narrow;
}

static char *put_utf8(char *out, uint32_t character)
{
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    *out++ = (char)(LEADS[following] | character >> 6 * following);
    while (following-- > 0)
        *out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return out;
}

static void copy_text(char out[PYTHON_TEXT_SIZE], const unsigned char *string)
{
    struct python_text text = text_of(string);
    char *end = out;

    for (size_t i = 0; i < text.length && end + sizeof(uint32_t) < out + PYTHON_TEXT_SIZE; i++)
        end = put_utf8(end, character_at(text, i));
    *end = '\0';
}

static bool ends_with(struct python_text text, const char *ending)
{
    size_t length = strlen(ending);
    bool matches = text.length >= length;

    for (size_t i = 0; matches && i < length; i++)
        matches = character_at(text, text.length - length + i) == (unsigned char)ending[i];
    return matches;
}

bool python_is_running(const char *ending)
{
    struct python_frame frames[PYTHON_MAX_FRAMES];

    for (uint32_t i = python_read_frames(frames); i-- > 0;) {
        if (ends_with(text_of(pointer_at(frames[i].code, layout->code_file)), ending))
            return true;
    }
    return false;
}

uint32_t python_name_frame(struct python_frame frame, char file[PYTHON_TEXT_SIZE],
                           char function[PYTHON_TEXT_SIZE])
{
    int line = PyCode_Addr2Line(frame.code, frame.offset);

    copy_text(file, pointer_at(frame.code, layout->code_file));
    copy_text(function, pointer_at(frame.code, layout->code_name));
    return line > 0 ? (uint32_t)line : 0;
}
