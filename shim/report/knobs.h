/* The settings, read once from the environment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MODE_AUTO,
    MODE_GRAPH,
    MODE_DIRECT,
    MODE_OBSERVE,
    MODE_OFF
};
enum {
    THREAD_AUTO,
    THREAD_ON,
    THREAD_OFF,
    THREAD_NAP
};
enum {
    RELOCATE_AUTO,
    RELOCATE_ON,
    RELOCATE_OFF
};
enum {
    REALIGN_REBIND,
    REALIGN_COPY
};
enum {
    AUDIT_OFF,
    AUDIT_WARN,
    AUDIT_ERROR
};
enum {
    LEVEL_ERROR,
    LEVEL_WARN,
    LEVEL_INFO,
    LEVEL_DEBUG
};

struct knobs {
#define KNOB_CHOICE(name, field, ...) uint32_t field;
#define KNOB_NUMBER(name, field, ...) uint32_t field;
#define KNOB_SWITCH(name, field, ...) bool field;
#define KNOB_TEXT(name, field, ...) const char *field; /* NULL when unset */
#define KNOB_FILE(name, field, ...) const char *field;
#include "shim/report/knobs.def"
#undef KNOB_CHOICE
#undef KNOB_NUMBER
#undef KNOB_SWITCH
#undef KNOB_TEXT
#undef KNOB_FILE
};

/* Constant once knobs_load() has returned. */
extern struct knobs knobs;

struct json;
struct knob_value;

/* Fills `knobs` from one value for each row of knobs.def. The values are never freed. */
void knobs_set(const struct knob_value *parsed);

/* Writes an object of every knob's name and value. */
void knobs_write_json(struct json *json, const char *key);

const char *knobs_mode_name(void);
