/* A JSON writer over a fixed buffer. */
#include "shim/report/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void put(struct json *json, const char *bytes, size_t length)
{
    if (json->overflowed || length > json->capacity - json->length) {
        json->overflowed = true;
        return;
    }
    memcpy(json->text + json->length, bytes, length);
    json->length += length;
}

static void put_text(struct json *json, const char *text)
{
    put(json, text, strlen(text));
}

/* The length of the UTF-8 sequence at `bytes`, or 0 if it is not a well-formed one. */
static size_t utf8_length(const unsigned char *bytes)
{
    static const uint32_t lowest_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = 0;

    while (length < 5 && (bytes[0] & (0x80 >> length)))
        length++;
    if (length == 0)
        return 1;
    if (length == 1 || length == 5)
        return 0;

    uint32_t code = bytes[0] & (0x7f >> length);

    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }

    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;

    return code >= lowest_for_length[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* Returns how many bytes of `text` the character took. */
static size_t put_character(struct json *json, const char *text)
{
    size_t length = utf8_length((const unsigned char *)text);
    char escape[sizeof "\\u0000"];

    if (length == 0) {
        put_text(json, "\\ufffd");
        return 1;
    }
    if ((unsigned char)*text < ' ') {
        snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)*text);
        put_text(json, escape);
        return 1;
    }
    if (*text == '"' || *text == '\\')
        put_text(json, "\\");
    put(json, text, length);
    return length;
}

static void put_quoted(struct json *json, const char *text)
{
    put_text(json, "\"");
    while (*text)
        text += put_character(json, text);
    put_text(json, "\"");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        put_text(json, ", ");
    if (key) {
        put_quoted(json, key);
        put_text(json, ": ");
    }
    json->needs_comma = true;
}

static void put_literal(struct json *json, const char *key, const char *literal)
{
    begin_value(json, key);
    put_text(json, literal);
}

static void open_container(struct json *json, const char *key, const char *bracket)
{
    put_literal(json, key, bracket);
    json->needs_comma = false;
}

static void close_container(struct json *json, const char *bracket)
{
    put_text(json, bracket);
    json->needs_comma = true;
}

void json_open_object(struct json *json, const char *key)
{
    open_container(json, key, "{");
}

void json_close_object(struct json *json)
{
    close_container(json, "}");
}

void json_open_array(struct json *json, const char *key)
{
    open_container(json, key, "[");
}

void json_close_array(struct json *json)
{
    close_container(json, "]");
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        put_quoted(json, value);
    else
        put_text(json, "null");
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    char digits[sizeof "18446744073709551615"];

    snprintf(digits, sizeof digits, "%" PRIu64, value);
    put_literal(json, key, digits);
}

void json_hundredths(struct json *json, const char *key, uint64_t hundredths)
{
    char digits[sizeof "184467440737095516.15"];

    snprintf(digits, sizeof digits, "%" PRIu64 ".%02" PRIu64, hundredths / 100, hundredths % 100);
    put_literal(json, key, digits);
}

size_t json_counter(struct json *json, const char *key, uint64_t value)
{
    char digits[sizeof "18446744073709551615"];
    int length = snprintf(digits, sizeof digits, "%-*" PRIu64, JSON_COUNTER_WIDTH, value);

    put_literal(json, key, digits);
    return json->length - (size_t)length;
}

void json_address(struct json *json, const char *key, uint64_t value)
{
    char digits[sizeof "0xffffffffffffffff"];

    snprintf(digits, sizeof digits, "0x%" PRIx64, value);
    json_string(json, key, digits);
}

void json_bool(struct json *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void json_end_line(struct json *json)
{
    put_text(json, "\n");
}

void json_pad(struct json *json, size_t length)
{
    while (json->length < length && !json->overflowed)
        put_text(json, " ");
}
