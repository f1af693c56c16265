/* Bounds-checked views of untrusted bytes, and scratch memory for reading them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

struct bytes {
    const unsigned char *data;
    size_t size;
};

/* Returns false unless the part lies wholly within `whole`. */
static inline bool bytes_slice(struct bytes whole, uint64_t offset, uint64_t size,
                               struct bytes *part)
{
    if (offset > whole.size || size > whole.size - offset)
        return false;
    *part = (struct bytes){whole.data + offset, size};
    return true;
}

/* Copies out a structure, which may be misaligned where it lies. */
static inline bool bytes_read(struct bytes whole, uint64_t offset, void *to, size_t size)
{
    struct bytes part;

    if (!bytes_slice(whole, offset, size, &part))
        return false;
    memcpy(to, part.data, size);
    return true;
}

static inline bool bytes_start_with(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_equal(struct bytes text, const char *word)
{
    return text.size == strlen(word) && bytes_start_with(text, word);
}

static inline bool bytes_contain(struct bytes text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

/* Zeroed, or NULL. Not from malloc, which keeps megabytes once it has seen them freed. */
static inline void *scratch_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static inline void scratch_unmap(void *memory, size_t size)
{
    munmap(memory, size);
}
