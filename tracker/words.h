/* The words of a launch's arguments that could be pointers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "tracker/kernel.h"

struct word_place {
    uint16_t arg;
    uint16_t offset; /* within the argument */
    bool whole;      /* the word is all of its argument; any other may be padding */
};

struct word_cursor {
    const struct kernel *kernel;
    const unsigned char *args;
    uint32_t args_size;
    uint32_t arg;
    uint32_t position;
};

/* Yields each aligned 8-byte word that lies within one argument, in order. */
static inline bool words_next(struct word_cursor *cursor, struct word_place *place, uint64_t *value)
{
    enum {
        WORD = sizeof *value
    };

    for (; cursor->arg < cursor->kernel->param_count; cursor->arg++) {
        const struct kernel_param *param = &cursor->kernel->params[cursor->arg];
        uint32_t at = cursor->position;

        if (at < param->offset)
            at = (param->offset + WORD - 1) / WORD * WORD;
        if (at + WORD > param->offset + param->size || at + WORD > cursor->args_size)
            continue;
        memcpy(value, cursor->args + at, WORD);
        *place = (struct word_place){(uint16_t)cursor->arg, (uint16_t)(at - param->offset),
                                     param->size == WORD};
        cursor->position = at + WORD;
        return true;
    }
    return false;
}

/* Places sort by this. */
static inline uint32_t word_order(struct word_place place)
{
    return (uint32_t)place.arg << 16 | place.offset;
}
