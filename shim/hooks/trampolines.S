/* Entries that must end in a jump, which C cannot promise.
 *
 * glibc takes the scope of RTLD_NEXT and RTLD_DEFAULT, and dlopen's search path, from the return
 * address. And a function that we do not know may have any arguments, in registers or on the stack.
 *
 * Each architecture defines these macros:
 *
 *   ask_then_jump ROUTE      Calls ROUTE with the first three arguments and the return address, and
 *                            jumps to what it returns.
 *   save_ask_then_jump ROUTE The same with every argument kept. ROUTE gets the index and the first.
 *   jump_with_index INDEX, TO
 *   jump TO
 *   room_for_patch           Instructions with no effect, for another hook to move and overwrite.
 */
#include "shim/hooks/trampolines.h"

#if defined(__x86_64__)
#include "shim/interpose/arch/x86_64.S"
#elif defined(__aarch64__)
#include "shim/interpose/arch/aarch64.S"
#endif

.text

.macro begin name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro finish name
    .cfi_endproc
    .size \name, . - \name
.endm

.irp name, dlsym, dlopen, dlmopen
begin \name
    ask_then_jump route_\name
finish \name
.endr

.hidden flush_then_jump
begin flush_then_jump
    save_ask_then_jump route_call
finish flush_then_jump

/* UCX hooks memory functions by moving their first instructions elsewhere, and gives up on all of
 * them if it meets one that it does not know. */
.macro stub name, index
    begin \name
    room_for_patch
    jump_with_index \index, flush_then_jump
    finish \name
.endm

/* For a wrapper in C, whose first instructions are the compiler's choice. */
.macro front name
    begin \name
    room_for_patch
    jump behind_\name
    finish \name
.endm

#include "api_stubs.h"

.hidden spare_stubs
begin spare_stubs
    .set index, API_KNOWN
    .rept API_SPARE
    jump_with_index index, flush_then_jump
    .balign STUB_SIZE
    .set index, index + 1
    .endr
finish spare_stubs

.section .note.GNU-stack, "", @progbits
