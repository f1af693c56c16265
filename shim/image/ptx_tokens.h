/* Splits PTX into words and single marks. A word takes in its dots, as `ld.param.u64` does. */
#pragma once

#include "shim/image/bytes.h"

/* Takes the next token off `text`, past comments and strings. Returns false at the end. */
bool ptx_next_token(struct bytes *text, struct bytes *token);

bool ptx_is_word(struct bytes token);
