#include "shim/report/knobs.h"

#include <stddef.h>

#include "shim/report/json.h"
#include "shim/report/knob_table.h"
#include "util/inlining.h"

READ_MOSTLY struct knobs knobs;

static const struct knob_value *values;

static const char *text_or_null(enum knob_id id)
{
    return values[id].text[0] ? values[id].text : NULL;
}

void knobs_set(const struct knob_value *parsed)
{
    values = parsed;
#define KNOB_CHOICE(name, field, ...) knobs.field = values[KNOB_ID_##name].number;
#define KNOB_NUMBER(name, field, ...) knobs.field = values[KNOB_ID_##name].number;
#define KNOB_SWITCH(name, field, ...) knobs.field = values[KNOB_ID_##name].number != 0;
#define KNOB_TEXT(name, field, ...) knobs.field = text_or_null(KNOB_ID_##name);
#define KNOB_FILE(name, field, ...) knobs.field = text_or_null(KNOB_ID_##name);
#include "shim/report/knobs.def"
}

void knobs_write_json(struct json *json, const char *key)
{
    json_open_object(json, key);
    for (int id = 0; id < KNOB_COUNT; id++)
        json_string(json, knob_table[id].name, values[id].text);
    json_close_object(json);
}

const char *knobs_mode_name(void)
{
    return values[KNOB_ID_MODE].text;
}
