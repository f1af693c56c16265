#include "shim/image/ptx.h"

#include "shim/image/ptx_tma.h"
#include "shim/image/ptx_tokens.h"
#include "util/hash.h"

enum {
    MANAGED_BITS = 1 << 15
};

struct module {
    struct bytes text; /* what is left to read */
    struct traits *traits;
    unsigned of_functions;
    bool has_managed;
    uint8_t managed[MANAGED_BITS / 8]; /* a bit for the hash of each managed variable's name */
};

static unsigned managed_bit(struct bytes name)
{
    return hash_bytes(0, name.data, name.size) % MANAGED_BITS;
}

/* The next word that is no directive or number, and is outside parentheses. */
static bool take_name(struct module *module, struct bytes *name)
{
    for (long depth = 0; ptx_next_token(&module->text, name);) {
        unsigned char first = name->data[0];

        depth += (first == '(') - (first == ')');
        if (depth <= 0 && ptx_is_word(*name) && first != '.' && (first < '0' || first > '9'))
            return true;
    }
    return false;
}

static unsigned traits_of_word(const struct module *module, struct bytes word)
{
    if (bytes_equal(word, "%gridid"))
        return TRAIT_GRID_ID;
    if (bytes_equal(word, "call") || bytes_start_with(word, "call."))
        return TRAIT_CALLS;
    if (ptx_uses_tensor_map(word))
        return TRAIT_TENSOR_MAP;
    if (!module->has_managed)
        return 0;

    unsigned bit = managed_bit(word);

    return module->managed[bit / 8] >> bit % 8 & 1 ? TRAIT_MANAGED : 0;
}

/* From just after the opening brace. Returns false if the text ends first. */
static bool scan_body(struct module *module, unsigned *found)
{
    struct bytes body = module->text;
    struct bytes token;

    *found = 0;
    for (size_t depth = 1; depth > 0;) {
        if (!ptx_next_token(&module->text, &token))
            return false;
        depth += (token.data[0] == '{') - (token.data[0] == '}');
        *found |= traits_of_word(module, token);
    }
    body.size -= module->text.size;
    if ((*found & TRAIT_TENSOR_MAP) && ptx_tma_is_sound(body))
        *found &= ~(unsigned)TRAIT_TENSOR_MAP;
    return true;
}

/* From just after `.entry` or `.func`. */
static enum image_error scan_function(struct module *module, bool is_kernel)
{
    struct bytes name;
    struct bytes token;
    bool is_in_pragma = false;
    unsigned found;

    if (!take_name(module, &name))
        return IMAGE_MALFORMED;
    do {
        if (!ptx_next_token(&module->text, &token))
            return IMAGE_MALFORMED;
        if (token.data[0] == ';' && !is_in_pragma) {
            module->of_functions |= is_kernel ? 0 : traits_of_import(name);
            return IMAGE_OK;
        }
        is_in_pragma = bytes_equal(token, ".pragma") || (is_in_pragma && token.data[0] == ',');
    } while (token.data[0] != '{');
    if (!scan_body(module, &found))
        return IMAGE_MALFORMED;
    if (!is_kernel)
        module->of_functions |= found;
    return !is_kernel || traits_add(module->traits, name, found) ? IMAGE_OK : IMAGE_NO_MEMORY;
}

/* From just after `.managed`, which stands in parentheses before the variable's name. */
static enum image_error note_managed(struct module *module)
{
    struct bytes name;

    if (!take_name(module, &name))
        return IMAGE_MALFORMED;
    module->has_managed = true;
    module->managed[managed_bit(name) / 8] |= 1U << managed_bit(name) % 8;
    return IMAGE_OK;
}

enum image_error ptx_scan(struct bytes text, struct traits *traits)
{
    struct module module = {.text = text, .traits = traits};
    enum image_error error = IMAGE_OK;
    size_t first = traits->count;
    struct bytes token;

    if (!ptx_next_token(&module.text, &token) || !bytes_equal(token, ".version"))
        return IMAGE_UNKNOWN_KIND;
    while (!error && ptx_next_token(&module.text, &token)) {
        if (bytes_equal(token, ".entry") || bytes_equal(token, ".func"))
            error = scan_function(&module, bytes_equal(token, ".entry"));
        else if (bytes_equal(token, ".managed"))
            error = note_managed(&module);
    }
    traits_link(traits, first, module.of_functions);
    return error;
}
