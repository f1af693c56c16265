/* The macros of shim/hooks/trampolines.S for x86-64, System V. The index travels in %r11d. */

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
.endm

.macro ask_then_jump route
    mov (%rsp), %rcx
    save %rdi
    save %rsi
    save %rdx
    call \route
    restore %rdx
    restore %rsi
    restore %rdi
    jmp *%rax
.endm

.macro save_ask_then_jump route
    .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax
    save \register
    .endr
    sub $128, %rsp
    .cfi_adjust_cfa_offset 128
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
    .endr
    mov %rdi, %rsi
    mov %r11d, %edi
    call \route
    mov %rax, %r11
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
    .endr
    add $128, %rsp
    .cfi_adjust_cfa_offset -128
    .irp register, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    restore \register
    .endr
    jmp *%r11
.endm

.macro jump to
    jmp \to
.endm

.macro jump_with_index index, to
    mov $\index, %r11d
    jmp \to
.endm

/* UCX moves 12 bytes, and knows this instruction. No driver function is variadic, so %rax is
 * free. */
.macro room_for_patch
    .rept 3
    mov $0, %eax
    .endr
.endm
