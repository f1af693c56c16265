/* Reads the calling thread's Python frames, with or without the GIL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    PYTHON_MAX_FRAMES = 96,
    PYTHON_TEXT_SIZE = 512,
};

enum python_support {
    PYTHON_ABSENT,
    PYTHON_LOADED_LATER, /* so our references to it are null */
    PYTHON_UNKNOWN,      /* there is an interpreter, but not one whose layout we know */
    PYTHON_READABLE,
};

/* It is valid until the thread returns to the interpreter. */
struct python_frame {
    const void *code;
    int offset; /* of the instruction under way, in bytes */
};

enum python_support python_support(void);

/* An extension module is being imported, so there is an interpreter. */
void python_note_module(void);

/* Such as "3.12.1", or NULL if there is no interpreter. */
const char *python_version(void);

/* Stores the innermost first, and returns how many. */
uint32_t python_read_frames(struct python_frame frames[PYTHON_MAX_FRAMES]);

/* Whether one of those frames is in a file whose path ends like this. */
bool python_is_running(const char *ending);

/* A hash of the place in the source, which is cheaper than naming it. */
uint64_t python_frame_key(struct python_frame frame);

/* Cheaper still, for a whole stack. Different places have different tags, but so may one place, if
 * its source is compiled again. */
uint64_t python_frames_tag(const struct python_frame *frames, uint32_t count);

/* Writes both names as UTF-8, and returns the line, or 0 if the instruction has none. */
uint32_t python_name_frame(struct python_frame frame, char file[PYTHON_TEXT_SIZE],
                           char function[PYTHON_TEXT_SIZE]);
