/* Entries that must end in a jump, which C cannot promise. x86-64, System V.
 *
 * glibc takes the scope of RTLD_NEXT and RTLD_DEFAULT, and dlopen's search path, from the return
 * address. And a function that we do not know may have any arguments, in registers or on the stack.
 */
#include "shim/entry/trampolines.h"

.text

.macro begin name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    endbr64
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

.macro stub name, index
    begin \name
    mov $\index, %r11d
    jmp flush_then_jump
    finish \name
.endm

#include "api_stubs.h"

.hidden spare_stubs
begin spare_stubs
    .set index, API_KNOWN
    .rept API_SPARE
    .if index > API_KNOWN
    endbr64
    .endif
    mov $index, %r11d
    jmp flush_then_jump
    .balign STUB_SIZE
    .set index, index + 1
    .endr
finish spare_stubs

.section .note.GNU-stack, "", @progbits
