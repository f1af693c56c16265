/* Entries that must end in a jump, which C cannot promise. x86-64, System V.
 *
 * glibc takes the scope of RTLD_NEXT and RTLD_DEFAULT, and dlopen's search path, from the return
 * address. And a function that we do not know may have any arguments, in registers or on the stack.
 */
#include "shim/hooks/trampolines.h"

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

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
.endm

/* Asks route_NAME where to go, with the return address as a fourth argument. */
.macro loader_hook name
    begin \name
    mov (%rsp), %rcx
    save %rdi
    save %rsi
    save %rdx
    call route_\name
    restore %rdx
    restore %rsi
    restore %rdi
    jmp *%rax
    finish \name
.endm

loader_hook dlsym
loader_hook dlopen
loader_hook dlmopen

/* %r11d holds the function's index in api_table. */
.hidden flush_then_jump
begin flush_then_jump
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
    call route_call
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
finish flush_then_jump

/* UCX hooks memory functions by moving their first 12 bytes elsewhere, and gives up on all of them
 * if it meets an instruction that it does not know. It knows this one. No driver function is
 * variadic, so %rax is free. */
.macro begin_patchable name
    begin \name
    .rept 3
    mov $0, %eax
    .endr
.endm

.macro stub name, index
    begin_patchable \name
    mov $\index, %r11d
    jmp flush_then_jump
    finish \name
.endm

/* For a wrapper in C, whose first instructions are the compiler's choice. */
.macro front name
    begin_patchable \name
    jmp behind_\name
    finish \name
.endm

#include "api_stubs.h"

.hidden spare_stubs
begin spare_stubs
    .set index, API_KNOWN
    .rept API_SPARE
    mov $index, %r11d
    jmp flush_then_jump
    .balign STUB_SIZE
    .set index, index + 1
    .endr
finish spare_stubs

.section .note.GNU-stack, "", @progbits
