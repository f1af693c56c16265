#include "shim/image/image.h"

#include <elf.h>
#include <lz4.h>
#include <sys/param.h>
#include <zstd.h>

#include "shim/image/cubin.h"
#include "shim/image/ptx.h"

#define WRAPPER_MAGIC 0x466243b1U
#define FATBIN_MAGIC 0xba55ed50U

enum {
    MAX_PART_BYTES = 1 << 30,
    SMALLEST_PAGE = 4096,
};

/* What the CUDA runtime passes in place of a fat binary. */
struct fatbin_wrapper {
    uint32_t magic;
    uint32_t version;
    const void *fatbin;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
};

struct entry_header {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size;
    uint32_t unused[2];
    uint32_t architecture;
    uint32_t name[2];
    uint64_t flags;
    uint64_t key;
    uint64_t unpacked_size;
};

enum {
    KIND_PTX = 1,
    KIND_CUBIN = 2,
};

enum {
    FLAG_ZLIB = 1 << 12,
    FLAG_LZ4 = 1 << 13,
    FLAG_ZSTD = 1 << 15,
    FLAG_OBFUSCATED = 1 << 16,
    FLAG_ONE_ARCHITECTURE = 1 << 20, /* as sm_90a is */
};

/* One cubin or one PTX text, as it lies in the image. */
struct part {
    unsigned kind;
    unsigned architecture;
    uint64_t flags;
    struct bytes stored;
    uint64_t unpacked_size;
};

struct walk {
    const struct image_reader *reader;
    enum image_error (*visit)(struct walk *walk, const struct part *part);
    struct traits *traits;
    uint64_t size;
};

static bool read_at(const struct image_reader *reader, const void *from, void *to, size_t size)
{
    if (!reader->is_readable(from, size))
        return false;
    memcpy(to, from, size);
    return true;
}

/* Takes the first entry off `entries`. */
static bool take_entry(const struct image_reader *reader, struct bytes *entries, struct part *part)
{
    struct entry_header header;
    struct bytes payload;

    if (entries->size < sizeof header || !read_at(reader, entries->data, &header, sizeof header) ||
        header.header_size < sizeof header ||
        !bytes_slice(*entries, header.header_size, header.size, &payload))
        return false;
    *entries = (struct bytes){payload.data + payload.size,
                              entries->size - header.header_size - payload.size};
    *part = (struct part){header.kind, header.architecture, header.flags, payload, payload.size};
    if (!(header.flags & (FLAG_LZ4 | FLAG_ZSTD)))
        return true;
    part->unpacked_size = header.unpacked_size;
    return bytes_slice(payload, 0, header.packed_size, &part->stored);
}

/* The driver takes the newest cubin that the device can run, or else the newest PTX. 0 if the
 * device cannot run this part. */
static unsigned preference(const struct part *part, unsigned target)
{
    if (part->architecture > target ||
        ((part->flags & FLAG_ONE_ARCHITECTURE) && part->architecture != target))
        return 0;
    if (part->kind == KIND_CUBIN)
        return part->architecture / 10 == target / 10 ? target + part->architecture : 0;
    return part->kind == KIND_PTX ? part->architecture : 0;
}

static enum image_error walk_entries(struct walk *walk, struct bytes entries, unsigned target)
{
    enum image_error error = IMAGE_OK;
    unsigned best = 0;
    struct part part;

    for (struct bytes left = entries; left.size > 0; best = MAX(best, preference(&part, target)))
        if (!take_entry(walk->reader, &left, &part))
            return IMAGE_MALFORMED;
    while (!error && best > 0 && take_entry(walk->reader, &entries, &part))
        if (preference(&part, target) == best)
            error = walk->visit(walk, &part);
    return error;
}

static enum image_error walk_fatbin(struct walk *walk, const unsigned char *fatbin)
{
    const unsigned *targets = walk->reader->targets;
    enum image_error error = IMAGE_OK;
    struct fatbin_header header;

    if (!read_at(walk->reader, fatbin, &header, sizeof header) || header.magic != FATBIN_MAGIC ||
        header.size > UINT32_MAX)
        return IMAGE_MALFORMED;
    for (int i = 0; !error && i < IMAGE_MAX_TARGETS && targets[i]; i++)
        error = walk_entries(walk, (struct bytes){fatbin + header.header_size, header.size},
                             targets[i]);
    return error;
}

static enum image_error visit_whole(struct walk *walk, unsigned kind, const void *image,
                                    size_t size)
{
    return walk->visit(
        walk, &(struct part){.kind = kind, .stored = {image, size}, .unpacked_size = size});
}

/* A cubin's section headers follow all its sections. */
static enum image_error walk_cubin(struct walk *walk, const void *cubin)
{
    Elf64_Ehdr header;

    if (!read_at(walk->reader, cubin, &header, sizeof header) || header.e_shoff > MAX_PART_BYTES)
        return IMAGE_MALFORMED;
    return visit_whole(walk, KIND_CUBIN, cubin,
                       header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
}

static enum image_error walk_text(struct walk *walk, const char *text)
{
    for (size_t length = 0; length <= MAX_PART_BYTES;) {
        size_t in_page = SMALLEST_PAGE - (uintptr_t)(text + length) % SMALLEST_PAGE;

        if (!walk->reader->is_readable(text + length, 1))
            return IMAGE_MALFORMED;

        size_t found = strnlen(text + length, in_page);

        length += found;
        if (found < in_page)
            return visit_whole(walk, KIND_PTX, text, length);
    }
    return IMAGE_TOO_LARGE;
}

static enum image_error walk_image(struct walk *walk, const void *image)
{
    struct fatbin_wrapper wrapper;
    uint32_t magic;

    if (!read_at(walk->reader, image, &magic, sizeof magic))
        return IMAGE_MALFORMED;
    if (magic == WRAPPER_MAGIC)
        return read_at(walk->reader, image, &wrapper, sizeof wrapper)
                   ? walk_fatbin(walk, wrapper.fatbin)
                   : IMAGE_MALFORMED;
    if (magic == FATBIN_MAGIC)
        return walk_fatbin(walk, image);
    return memcmp(&magic, ELFMAG, SELFMAG) == 0 ? walk_cubin(walk, image) : walk_text(walk, image);
}

static enum image_error scan_unpacked(struct walk *walk, unsigned kind, struct bytes code)
{
    return kind == KIND_CUBIN ? cubin_scan(code, walk->traits) : ptx_scan(code, walk->traits);
}

static bool unpack(const struct part *part, void *to)
{
    const struct bytes from = part->stored;

    if (part->flags & FLAG_ZSTD)
        return ZSTD_decompress(to, part->unpacked_size, from.data, from.size) ==
               part->unpacked_size;
    return LZ4_decompress_safe((const char *)from.data, to, (int)from.size,
                               (int)part->unpacked_size) == (int)part->unpacked_size;
}

static enum image_error scan_part(struct walk *walk, const struct part *part)
{
    if (part->flags & (FLAG_ZLIB | FLAG_OBFUSCATED))
        return IMAGE_UNKNOWN_KIND;
    if (part->stored.size > MAX_PART_BYTES || part->unpacked_size > MAX_PART_BYTES)
        return IMAGE_TOO_LARGE;
    if (part->unpacked_size == 0 ||
        !walk->reader->is_readable(part->stored.data, part->stored.size))
        return IMAGE_MALFORMED;
    if (!(part->flags & (FLAG_LZ4 | FLAG_ZSTD)))
        return scan_unpacked(walk, part->kind, part->stored);

    unsigned char *unpacked = scratch_map(part->unpacked_size);
    enum image_error error = IMAGE_MALFORMED;

    if (!unpacked)
        return IMAGE_NO_MEMORY;
    if (unpack(part, unpacked))
        error = scan_unpacked(walk, part->kind, (struct bytes){unpacked, part->unpacked_size});
    scratch_unmap(unpacked, part->unpacked_size);
    return error;
}

enum image_error image_scan(const struct image_reader *reader, const void *image,
                            struct traits *traits)
{
    enum image_error error = walk_image(&(struct walk){reader, scan_part, traits, 0}, image);

    if (error)
        traits_free(traits);
    return error;
}

static enum image_error measure_part(struct walk *walk, const struct part *part)
{
    walk->size += MIN(part->unpacked_size, MAX_PART_BYTES);
    return IMAGE_OK;
}

uint64_t image_scan_size(const struct image_reader *reader, const void *image)
{
    struct walk walk = {.reader = reader, .visit = measure_part};

    walk_image(&walk, image);
    return walk.size;
}

const char *image_error_text(enum image_error error)
{
    static const char *const texts[] = {
        [IMAGE_OK] = "does not hold it in a form that cgshim reads",
        [IMAGE_MALFORMED] = "is cut short or malformed",
        [IMAGE_UNKNOWN_KIND] = "is of an unknown kind",
        [IMAGE_UNKNOWN_ARCHITECTURE] = "is for an architecture that cgshim does not know",
        [IMAGE_TOO_LARGE] = "is larger than 1 GiB",
        [IMAGE_NO_MEMORY] = "could not be read for lack of memory",
    };

    return texts[error];
}
