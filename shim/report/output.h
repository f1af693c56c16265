/* A file that this process has to itself, and that only ever holds whole lines.
 *
 * Trouble with it costs one warning, after which it is closed. The caller keeps threads apart. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "shim/report/json.h"

struct output {
    const char *knob; /* for messages */
    char path[PATH_MAX];
    bool is_open;
    int descriptor;
    dev_t device; /* with `inode`, tells whether the descriptor is still ours */
    ino_t inode;
    bool is_private; /* a regular file, and not where the program's own output goes */
    uint64_t size;
};

/* Creates or empties the file. If another process has it, or one of this job has written it,
 * takes NAME.PID.EXTENSION instead. */
bool output_open(struct output *output, const char *knob, const char *pattern);

bool output_write(struct output *output, const struct json *line);

/* Makes `line` all that the file holds, if the kind of file allows, and otherwise adds it. It may
 * pad `line` to the length of the one before. */
void output_replace(struct output *output, struct json *line);

/* Replaces bytes that were written before, if the kind of file allows. */
void output_overwrite(struct output *output, uint64_t offset, const struct json *text);

/* Takes back what was written after `size` bytes, if the kind of file allows. */
void output_rewind(struct output *output, uint64_t size);

void output_close(struct output *output);
