/* The macros of shim/hooks/trampolines.S for aarch64, AAPCS64. The index travels in w9.
 *
 * Jumps go through x16, since a library with branch target identification accepts a jump to the
 * start of a function only from x16 or x17. Our own entries have no landing pads, which UCX would
 * overwrite. This file lacks the note that promises them, so the linker promises none either. */

.macro open_frame size
    stp x29, x30, [sp, #-\size]!
    .cfi_def_cfa_offset \size
    .cfi_offset x29, -\size
    .cfi_offset x30, 8 - \size
    mov x29, sp
.endm

.macro close_frame size
    ldp x29, x30, [sp], #\size
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
.endm

.macro ask_then_jump route
    open_frame 48
    stp x0, x1, [sp, #16]
    str x2, [sp, #32]
    mov x3, x30
    bl \route
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldr x2, [sp, #32]
    close_frame 48
    br x16
.endm

/* `move` is stp or ldp. x8 says where a large result goes. */
.macro move_arguments move
    \move x0, x1, [sp, #16]
    \move x2, x3, [sp, #32]
    \move x4, x5, [sp, #48]
    \move x6, x7, [sp, #64]
    \move x8, x9, [sp, #80]
    \move q0, q1, [sp, #96]
    \move q2, q3, [sp, #128]
    \move q4, q5, [sp, #160]
    \move q6, q7, [sp, #192]
.endm

.macro save_ask_then_jump route
    open_frame 224
    move_arguments stp
    mov x1, x0
    mov w0, w9
    bl \route
    mov x16, x0
    move_arguments ldp
    close_frame 224
    br x16
.endm

.macro jump to
    b \to
.endm

.macro jump_with_index index, to
    mov w9, #\index
    b \to
.endm

/* UCX moves 16 bytes, and knows this instruction but not nop. */
.macro room_for_patch
    .rept 4
    mov x17, #0
    .endr
.endm
