/* Mends qemu-user's emulation of 64 KiB pages.
 *
 * qemu 7.2 records a segment as mapped only up to the next multiple of 4 KiB, and fails any system
 * call on the rest of its last page. The loader keeps the main thread's variables there. */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static int mend_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    size_t page = (size_t)getpagesize();

    (void)size, (void)unused;
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        Elf64_Addr end = object->dlpi_addr + segment->p_vaddr + segment->p_memsz;

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) && end % page != 0)
            mprotect((void *)(end - end % page), page, PROT_READ | PROT_WRITE);
    }
    return 0;
}

__attribute__((constructor)) static void mend_last_pages(void)
{
    dl_iterate_phdr(mend_object, NULL);
}
