#include "shim/image/cubin.h"

#include <elf.h>

#include "shim/image/sass.h"

/* In a symbol's st_other. */
enum {
    SYMBOL_MANAGED = 0x04,
    SYMBOL_KERNEL = 0x10,
};

/* From this version on, the architecture is the second byte of e_flags, not the first. */
enum {
    WIDE_FLAGS_ABI = 8
};

struct cubin {
    struct bytes file;
    Elf64_Ehdr header;
    const struct sass_target *target;
    struct bytes symbols;
    struct bytes names;
    bool has_managed;
    uint8_t is_relocated[(UINT16_MAX + 1) / 8]; /* a bit for each section */
};

static bool read_section(const struct cubin *cubin, unsigned index, Elf64_Shdr *section)
{
    return index < cubin->header.e_shnum &&
           bytes_read(cubin->file, cubin->header.e_shoff + index * sizeof *section, section,
                      sizeof *section);
}

static bool find_contents(const struct cubin *cubin, unsigned index, struct bytes *contents)
{
    Elf64_Shdr section;

    return read_section(cubin, index, &section) &&
           bytes_slice(cubin->file, section.sh_offset, section.sh_size, contents);
}

static bool read_sections(struct cubin *cubin)
{
    Elf64_Shdr section;

    for (unsigned i = 0; i < cubin->header.e_shnum; i++) {
        if (!read_section(cubin, i, &section))
            return false;
        if (section.sh_type == SHT_SYMTAB &&
            !(find_contents(cubin, i, &cubin->symbols) &&
              find_contents(cubin, section.sh_link, &cubin->names)))
            return false;
        if ((section.sh_type == SHT_REL || section.sh_type == SHT_RELA) &&
            section.sh_info < cubin->header.e_shnum)
            cubin->is_relocated[section.sh_info / 8] |= 1U << section.sh_info % 8;
    }
    return cubin->symbols.size > 0;
}

static bool read_symbol(const struct cubin *cubin, size_t index, Elf64_Sym *symbol)
{
    return bytes_read(cubin->symbols, index * sizeof *symbol, symbol, sizeof *symbol);
}

static bool find_name(const struct cubin *cubin, const Elf64_Sym *symbol, struct bytes *name)
{
    if (!bytes_slice(cubin->names, symbol->st_name, cubin->names.size - symbol->st_name, name))
        return false;

    const unsigned char *end = memchr(name->data, '\0', name->size);

    name->size = end ? (size_t)(end - name->data) : 0;
    return end != NULL;
}

static bool has_managed_variable(const struct cubin *cubin)
{
    Elf64_Sym symbol;

    for (size_t i = 0; read_symbol(cubin, i, &symbol); i++)
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && (symbol.st_other & SYMBOL_MANAGED))
            return true;
    return false;
}

static unsigned scan_code(const struct cubin *cubin, unsigned section, struct bytes code,
                          bool defers)
{
    struct sass_facts facts = sass_scan(cubin->target, code, defers);
    bool uses_variables =
        facts.reads_addresses || cubin->is_relocated[section / 8] >> section % 8 & 1;

    return facts.traits | (cubin->has_managed && uses_variables ? TRAIT_MANAGED : 0);
}

static enum image_error scan_functions(const struct cubin *cubin, struct traits *traits)
{
    size_t first = traits->count;
    size_t code_left = cubin->file.size; /* so that overlapping sections cannot take for ever */
    unsigned of_functions = 0;
    Elf64_Sym symbol;
    struct bytes name;
    struct bytes code;

    for (size_t i = 0; read_symbol(cubin, i, &symbol); i++) {
        /* A function that starts inside a section is read with the kernel that owns it. */
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value != 0)
            continue;
        if (!find_name(cubin, &symbol, &name))
            return IMAGE_MALFORMED;
        if (symbol.st_shndx == SHN_UNDEF) {
            of_functions |= traits_of_import(name);
            continue;
        }
        if (!find_contents(cubin, symbol.st_shndx, &code) || code.size == 0 ||
            code.size > code_left || code.size % sizeof(struct instruction) != 0)
            return IMAGE_MALFORMED;
        code_left -= code.size;

        bool is_kernel = symbol.st_other & SYMBOL_KERNEL;
        unsigned found = scan_code(cubin, symbol.st_shndx, code,
                                   is_kernel && traits->deferred_groups & traits_group(name));

        if (!is_kernel)
            of_functions |= found;
        else if (!traits_add(traits, name, found))
            return IMAGE_NO_MEMORY;
    }
    traits_link(traits, first, of_functions);
    return IMAGE_OK;
}

enum image_error cubin_scan(struct bytes file, struct traits *traits)
{
    struct cubin cubin = {.file = file};
    const Elf64_Ehdr *header = &cubin.header;

    if (!bytes_read(file, 0, &cubin.header, sizeof *header) || !bytes_start_with(file, ELFMAG) ||
        header->e_shoff > file.size)
        return IMAGE_MALFORMED;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_CUDA ||
        header->e_ident[EI_ABIVERSION] > WIDE_FLAGS_ABI)
        return IMAGE_UNKNOWN_KIND;
    cubin.target = sass_find_target(
        header->e_flags >> (header->e_ident[EI_ABIVERSION] == WIDE_FLAGS_ABI ? 8 : 0) & 0xff);
    if (!cubin.target)
        return IMAGE_UNKNOWN_ARCHITECTURE;
    if (!read_sections(&cubin))
        return IMAGE_MALFORMED;
    cubin.has_managed = has_managed_variable(&cubin);
    return scan_functions(&cubin, traits);
}
