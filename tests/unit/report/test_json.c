/* The JSON writer. */
#include <criterion/criterion.h>

#include "shim/report/json.h"

static const char *quoted(const char *value)
{
    static char text[256];
    struct json json = {.text = text, .capacity = sizeof text - 1};

    json_string(&json, NULL, value);
    text[json.length] = '\0';
    return text;
}

Test(json, values_nest_with_commas_between_them)
{
    char text[256] = "";
    struct json json = {.text = text, .capacity = sizeof text - 1};

    json_open_object(&json, NULL);
    json_open_array(&json, "list");
    json_number(&json, NULL, UINT64_MAX);
    json_open_object(&json, NULL);
    json_close_object(&json);
    json_bool(&json, NULL, false);
    json_close_array(&json);
    json_address(&json, "at", 0x7f00);
    json_string(&json, "none", NULL);
    json_close_object(&json);
    cr_expect_str_eq(
        text, "{\"list\": [18446744073709551615, {}, false], \"at\": \"0x7f00\", \"none\": null}");
}

Test(json, quotes_and_control_characters_are_escaped)
{
    cr_expect_str_eq(quoted("\"\\\n"), "\"\\\"\\\\\\u000a\"");
}

Test(json, utf8_is_kept)
{
    cr_expect_str_eq(quoted("µ€𝄞"), "\"µ€𝄞\"");
}

Test(json, bytes_that_are_not_utf8_are_replaced)
{
    cr_expect_str_eq(quoted("\xffz\x80"), "\"\\ufffdz\\ufffd\"");
    cr_expect_str_eq(quoted("\xe2\x82"), "\"\\ufffd\\ufffd\"", "cut short");
    cr_expect_str_eq(quoted("\xc0\xa2"), "\"\\ufffd\\ufffd\"", "overlong");
    cr_expect_str_eq(quoted("\xed\xa0\x80"), "\"\\ufffd\\ufffd\\ufffd\"", "a surrogate");
    cr_expect_str_eq(quoted("\xf4\x90\x80\x80"), "\"\\ufffd\\ufffd\\ufffd\\ufffd\"", "too high");
}

Test(json, nothing_is_written_past_the_capacity)
{
    char text[] = "......";
    struct json json = {.text = text, .capacity = 4};

    json_number(&json, NULL, 1234);
    cr_expect_not(json.overflowed);
    json_number(&json, NULL, 5);
    cr_expect(json.overflowed);
    cr_expect_str_eq(text, "1234..");
}
