#include "util/objects.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/forks.h"

int objects_iterate(int (*visit)(struct dl_phdr_info *object, size_t size, void *data), void *data)
{
    forks_block();

    int result = dl_iterate_phdr(visit, data);

    forks_allow();
    return result;
}

static int copy_first(struct dl_phdr_info *object, size_t size, void *copy)
{
    (void)size;
    *(struct dl_phdr_info *)copy = *object;
    return 1;
}

static struct dl_phdr_info first_object(void)
{
    struct dl_phdr_info object = {0};

    objects_iterate(copy_first, &object);
    return object;
}

uint64_t objects_added(void)
{
    return first_object().dlpi_adds;
}

uint64_t objects_removed(void)
{
    return first_object().dlpi_subs;
}

struct late_search {
    uint64_t first;
    uint64_t left; /* in the loader's list */
    int (*visit)(struct dl_phdr_info *object, size_t size, void *data);
    void *data;
};

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(uint64_t *)count;
    return 0;
}

/* The newest objects are the last in the list. It cannot change during a visit, so that is when it
 * is counted. */
static int visit_if_late(struct dl_phdr_info *object, size_t size, void *data)
{
    struct late_search *search = data;

    if (search->left == 0)
        dl_iterate_phdr(count_object, &search->left);
    return search->left-- <= object->dlpi_adds - search->first &&
           search->visit(object, size, search->data);
}

void objects_iterate_since(uint64_t first,
                           int (*visit)(struct dl_phdr_info *object, size_t size, void *data),
                           void *data)
{
    objects_iterate(visit_if_late, &(struct late_search){first, 0, visit, data});
}

bool object_is_named(const char *path, const char *prefix)
{
    return path && strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

struct name_search {
    const char *prefix;
    char *path;
};

static int copy_if_named(struct dl_phdr_info *object, size_t size, void *data)
{
    const struct name_search *search = data;

    (void)size;
    return object_is_named(object->dlpi_name, search->prefix) &&
           snprintf(search->path, PATH_MAX, "%s", object->dlpi_name) > 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the struct
bool objects_find(const char *prefix, char path[static PATH_MAX])
{
    return objects_iterate(copy_if_named, &(struct name_search){prefix, path});
}

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *object)
{
    static const Elf64_Dyn empty = {.d_tag = DT_NULL};

    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_DYNAMIC)
            return (const Elf64_Dyn *)(object->dlpi_addr + segment->p_vaddr);
    return &empty;
}

static Elf64_Xword dynamic_value(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = dynamic_section(object); entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the base to these, unless the section is read-only. */
static const void *dynamic_table(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    Elf64_Addr address = dynamic_value(object, tag);

    return (const void *)(address < object->dlpi_addr ? address + object->dlpi_addr : address);
}

bool object_needs(const struct dl_phdr_info *object, const char *prefix)
{
    const char *strings = dynamic_table(object, DT_STRTAB);

    for (const Elf64_Dyn *entry = dynamic_section(object); entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strncmp(strings + entry->d_un.d_val, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

bool object_names(const struct dl_phdr_info *object, const char *symbol)
{
    return memmem(dynamic_table(object, DT_STRTAB), dynamic_value(object, DT_STRSZ), symbol,
                  strlen(symbol) + 1) != NULL;
}

/* ELF gives this number only through its hash tables. In GNU's, each bucket is a run of symbols,
 * and the last of a run has the low bit of its hash set. */
static uint32_t count_symbols(const struct dl_phdr_info *object)
{
    if (!dynamic_value(object, DT_GNU_HASH))
        return dynamic_value(object, DT_HASH)
                   ? ((const uint32_t *)dynamic_table(object, DT_HASH))[1]
                   : 0;

    const struct {
        uint32_t bucket_count, first_hashed, filter_words, filter_shift;
        uint64_t filter[];
    } *table = dynamic_table(object, DT_GNU_HASH);
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *hashes = buckets + table->bucket_count;
    uint32_t last = 0;

    for (uint32_t i = 0; i < table->bucket_count; i++)
        last = MAX(last, buckets[i]);
    if (last == 0)
        return 0;
    while (!(hashes[last - table->first_hashed] & 1))
        last++;
    return last + 1;
}

const char *object_function_at(const struct dl_phdr_info *object, const void *address)
{
    const char *strings = dynamic_table(object, DT_STRTAB);
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const Elf64_Sym *end = symbols + count_symbols(object);

    for (const Elf64_Sym *symbol = symbols; symbol < end; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            (Elf64_Addr)address - object->dlpi_addr - symbol->st_value < symbol->st_size)
            return strings + symbol->st_name;
    return NULL;
}

static bool visit_table(const struct dl_phdr_info *object, Elf64_Sxword table_tag,
                        Elf64_Sxword size_tag, import_visitor *visit, void *data)
{
    const char *strings = dynamic_table(object, DT_STRTAB);
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const Elf64_Rela *table = dynamic_table(object, table_tag);
    size_t count = dynamic_value(object, size_tag) / sizeof *table;

    /* The relative relocations come first, and name no symbol. */
    for (size_t i = table_tag == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0; i < count;
         i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        struct import import = {
            .name = strings + symbol->st_name,
            .slot = (void **)(object->dlpi_addr + table[i].r_offset),
            .is_call = table_tag == DT_JMPREL,
        };

        if (symbol->st_shndx == SHN_UNDEF && visit(&import, data))
            return true;
    }
    return false;
}

bool object_visit_calls(const struct dl_phdr_info *object, import_visitor *visit, void *data)
{
    return visit_table(object, DT_JMPREL, DT_PLTRELSZ, visit, data);
}

bool object_visit_imports(const struct dl_phdr_info *object, import_visitor *visit, void *data)
{
    return object_visit_calls(object, visit, data) ||
           visit_table(object, DT_RELA, DT_RELASZ, visit, data);
}

/* Not memmem(): under a sanitizer that would trip over the gaps between variables. */
__attribute__((no_sanitize("address"))) static bool contains(const char *bytes, size_t size,
                                                             const char *text)
{
    for (size_t start = 0; start < size; start++)
        for (size_t i = 0; start + i < size && bytes[start + i] == text[i];)
            if (text[++i] == '\0')
                return true;
    return false;
}

bool object_mentions(const struct dl_phdr_info *object, const char *text)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            contains((const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz, text))
            return true;
    return false;
}

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *object, Elf64_Word type,
                                      const void *address)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (Elf64_Addr)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

bool object_contains(const struct dl_phdr_info *object, const void *address)
{
    return find_segment(object, PT_LOAD, address) != NULL;
}

struct address_search {
    const void *address;
    struct dl_phdr_info *found;
};

static int copy_if_containing(struct dl_phdr_info *object, size_t size, void *data)
{
    const struct address_search *search = data;

    return object_contains(object, search->address) && copy_first(object, size, search->found);
}

bool objects_find_containing(const void *address, struct dl_phdr_info *found)
{
    return objects_iterate(copy_if_containing, &(struct address_search){address, found});
}

bool object_can_write(const struct dl_phdr_info *object, const void *address)
{
    const Elf64_Phdr *segment = find_segment(object, PT_LOAD, address);

    return segment && (segment->p_flags & PF_W) && !find_segment(object, PT_GNU_RELRO, address);
}

bool object_write_slot(const struct dl_phdr_info *object, void **slot, void *value)
{
    uintptr_t page_size = (uintptr_t)getpagesize();
    char *page = (char *)((uintptr_t)slot & ~(page_size - 1));
    /* The loader leaves a last page that the segment does not fill writable. */
    bool is_protected = find_segment(object, PT_GNU_RELRO, slot) &&
                        find_segment(object, PT_GNU_RELRO, page + page_size - 1);

    if (is_protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect(page, page_size, PROT_READ);
    return true;
}
