/* A JSON writer over a fixed buffer. `key` is NULL for array elements and the outermost value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JSON_COUNTER_WIDTH = 12
};

struct json {
    char *text;
    size_t capacity;
    size_t length;
    bool needs_comma;
    bool overflowed; /* the text is incomplete and must not be written out */
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* A NULL value is written as null, and bytes that are not UTF-8 are replaced. */
void json_string(struct json *json, const char *key, const char *value);
void json_number(struct json *json, const char *key, uint64_t value);
void json_hundredths(struct json *json, const char *key, uint64_t hundredths);
/* Spaces follow the number, so that any other of up to JSON_COUNTER_WIDTH digits can take its
 * place. Returns where in the text it begins. */
size_t json_counter(struct json *json, const char *key, uint64_t value);
void json_address(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);

void json_end_line(struct json *json);

/* Adds spaces until the text is `length` bytes long. */
void json_pad(struct json *json, size_t length);
