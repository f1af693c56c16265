/* The pure parsers: knob values and names, globs and file patterns. */
#include <criterion/criterion.h>
#include <string.h>

#include "shim/report/file_pattern.h"
#include "shim/report/globs.h"
#include "shim/report/knob_table.h"

#define expect_value(name, typed, standard) \
    cr_expect_str_eq(parsed(KNOB_ID_##name, typed), standard)
#define expect_refusal(name, typed) expect_value(name, typed, "refused")
#define expect_nearest(typed, real) \
    cr_expect_str_eq(knob_nearest(span_of(KNOB_PREFIX typed))->name, KNOB_PREFIX real)

static const char *parsed(enum knob_id id, const char *text)
{
    static struct knob_value value;

    if (knob_parse(&knob_table[id], text, &value))
        return value.text;
    cr_expect_str_eq(value.text, knob_table[id].fallback);
    return "refused";
}

Test(knob_values, every_default_is_valid_and_in_its_standard_spelling)
{
    for (int id = 0; id < KNOB_COUNT; id++) {
        cr_expect_str_eq(parsed(id, knob_table[id].fallback), knob_table[id].fallback);
        cr_expect_str_eq(parsed(id, NULL), knob_table[id].fallback);
        cr_expect_str_eq(parsed(id, " \t"), knob_table[id].fallback);
    }
}

Test(knob_values, case_and_surrounding_spaces_do_not_count)
{
    expect_value(MODE, " Graph\r\n", "graph");
    expect_value(WARMUP, "\t007 ", "7");
    expect_value(DUMP, " My Dump.jsonl ", "My Dump.jsonl");
}

Test(knob_values, on_and_off_have_their_usual_spellings)
{
    const char *pairs[][2] = {{"ON", "Off"}, {"1", "0"}, {"true", "FALSE"}, {"Yes", "no"}};

    for (size_t i = 0; i < sizeof pairs / sizeof pairs[0]; i++) {
        expect_value(NVTX, pairs[i][0], "on");
        expect_value(NVTX, pairs[i][1], "off");
        expect_value(THREAD, pairs[i][0], "on");
        expect_value(THREAD, pairs[i][1], "off");
        expect_value(MODE, pairs[i][0], "auto");
        expect_value(MODE, pairs[i][1], "off");
        expect_refusal(REALIGN, pairs[i][0]);
    }
}

Test(knob_values, a_word_for_on_or_off_names_no_file)
{
    expect_value(DUMP, "off", "");
    expect_value(STATS, " False", "");
    expect_value(LOG_FILE, "0", "");
    expect_refusal(DUMP, "on");
    expect_refusal(STATS, "1");
    expect_value(DUMP, "./off", "./off");
    expect_value(EXCLUDE, "off", "off");
}

Test(knob_values, a_choice_must_be_whole)
{
    expect_refusal(MODE, "grap");
    expect_refusal(MODE, "graphs");
    expect_refusal(MODE, "auto,graph");
}

Test(knob_values, a_number_is_only_digits_and_within_its_range)
{
    const char *bad[] = {"12x", "1 2", "-1", "1.5", "0x10", "0", "1025", "18446744073709551617"};

    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        expect_refusal(MAX_NODES, bad[i]);
    expect_value(MAX_NODES, "1", "1");
    expect_value(MAX_NODES, "1024", "1024");
}

Test(knob_values, the_alignment_is_a_power_of_two)
{
    expect_value(ALIGN, "64", "64");
    expect_refusal(ALIGN, "24");
}

Test(knob_values, overlong_text_is_refused_rather_than_cut)
{
    static char text[KNOB_TEXT_SIZE + 1];

    memset(text, 'k', KNOB_TEXT_SIZE);
    expect_refusal(EXCLUDE, text);
    expect_value(EXCLUDE, text + 1, text + 1);
}

Test(knob_names, a_misspelling_leads_to_the_knob_that_was_meant)
{
    expect_nearest("MDOE", "MODE");
    expect_nearest("mode", "MODE");
    expect_nearest("STAT", "STATS");
    expect_nearest("LOGFILE", "LOG_FILE");
    expect_nearest("LOG_LEVEL", "LOG");
    expect_nearest("MAX_HOLD", "MAX_HOLD_US");
    expect_nearest("WARM_UP", "WARMUP");
    expect_nearest("DUMPMB", "DUMP_MB");
}

Test(globs, any_of_the_list_may_match_the_whole_name)
{
    cr_expect(text_matches_globs(" gemm* , *soft?ax ", "gemm_tn"));
    cr_expect(text_matches_globs(" gemm* , *soft?ax ", "log_softmax"));
    cr_expect(text_matches_globs("void add<*", "void add<float, 4>(float*)"));
    cr_expect(text_matches_globs("layer[0-3]", "layer2"));
    cr_expect_not(text_matches_globs("gemm", "gemm_tn"));
    cr_expect_not(text_matches_globs("GEMM*", "gemm_tn"));
}

Test(globs, nothing_matches_nothing)
{
    cr_expect_not(text_matches_globs(NULL, "gemm"));
    cr_expect_not(text_matches_globs("*", NULL));
    cr_expect_not(text_matches_globs(", ,", ""));
}

static char *only_rank_is_set(const char *name)
{
    return strcmp(name, "RANK") == 0 ? "%p7" : NULL;
}

static const char *expanded(const char *pattern, size_t capacity)
{
    static char name[64];
    struct pattern_values values = {4321, "node", only_rank_is_set};

    return file_pattern_expand(pattern, &values, name, capacity) ? name : "refused";
}

Test(file_patterns, escapes_are_expanded_once)
{
    cr_expect_str_eq(expanded("%h/%p.%%p.%q{RANK}.%q{UNSET}json", 64), "node/4321.%p.%p7.json");
}

Test(file_patterns, a_name_must_fit)
{
    cr_expect_str_eq(expanded("a%p", 6), "a4321");
    cr_expect_str_eq(expanded("a%p", 5), "refused");
    cr_expect_str_eq(expanded("%hab", 6), "refused");
}

Test(file_patterns, unknown_and_unfinished_escapes_are_refused)
{
    const char *bad[] = {"a%", "%d", "%q", "%qRANK", "%q{RANK", "%q{}"};

    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        cr_expect_str_eq(expanded(bad[i], 64), "refused");
        expect_refusal(STATS, bad[i]);
    }
}
