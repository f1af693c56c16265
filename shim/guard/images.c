/* Each loaded image has one owner handle, a module or a library, and any number of aliases.
 *
 * An image that the program may free after the load is read at once. One that it has promised to
 * keep is read when a kernel of it is first asked about: by the caller if it is small, or else by a
 * thread that lives until the queue is empty, and which may begin earlier. That thread reads with
 * the lock released, so an unload waits for it before the program may free the bytes. It defers the
 * slow part for kernels that nobody has asked about, and reads the image again if somebody does. */
#include "shim/guard/images.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/locks.h"
#include "shim/state/driver.h"
#include "util/readable.h"
#include "util/table.h"
#include "util/thread.h"

enum {
    /* Reading this much takes about as long as starting a thread and waking the caller's. */
    SMALL_IMAGE_BYTES = 128 << 10,
};

enum progress {
    IDLE,
    QUEUED,
    READING,
};

struct image {
    const void *data;
    enum progress progress;
    bool has_been_read;
    uint64_t wanted_groups; /* of the kernels that have been asked about */
    enum image_error error;
    struct traits traits;
    struct image *prev, *next; /* in the queue */
};

struct handle {
    const void *handle;
    CUcontext context;
    struct image *image;
    bool is_alias;
    UT_hash_handle hh;
};

static struct {
    struct mutex lock;
    pthread_cond_t has_read;
    struct handle *handles;
    struct image *queue;
    bool has_thread;
    struct image_reader reader;
} images = {MUTEX(LOCK_IMAGES), PTHREAD_COND_INITIALIZER, NULL, NULL, false, {{0}, NULL}};

static void add_target(CUdevice device)
{
    unsigned *targets = images.reader.targets;
    int major = 0;
    int minor = 0;
    int i = 0;

    if (driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ||
        driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return;
    while (i < IMAGE_MAX_TARGETS - 1 && targets[i] && targets[i] != 10U * major + minor)
        i++;
    targets[i] = 10U * major + minor;
}

static void find_targets(void)
{
    int count = 0;

    /* The driver reads only what it needs, so a header's sizes may lead off mapped memory. */
    images.reader.is_readable = memory_is_readable;
    driver.cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++)
        add_target(device);
}

static void keep_traits(struct image *image, struct traits traits, enum image_error error)
{
    traits_free(&image->traits);
    image->traits = traits;
    image->error = error;
    image->has_been_read = true;
    image->progress = IDLE;
}

static void read_now(struct image *image)
{
    int saved_errno = errno;
    struct traits traits = {0};
    enum image_error error = image_scan(&images.reader, image->data, &traits);

    keep_traits(image, traits, error);
    errno = saved_errno;
}

static void *read_queue(void *unused)
{
    mutex_lock(&images.lock);
    while (images.queue) {
        struct image *image = images.queue;
        struct traits traits = {.deferred_groups = ~image->wanted_groups};

        DL_DELETE(images.queue, image);
        image->progress = READING;
        mutex_unlock(&images.lock);

        enum image_error error = image_scan(&images.reader, image->data, &traits);

        mutex_lock(&images.lock);
        keep_traits(image, traits, error);
        pthread_cond_broadcast(&images.has_read);
    }
    images.has_thread = false;
    mutex_unlock(&images.lock);
    return unused;
}

/* Returns false if the image is small, or there can be no thread. */
static bool hand_to_thread(struct image *image)
{
    if (image_scan_size(&images.reader, image->data) <= SMALL_IMAGE_BYTES)
        return false;
    if (!images.has_thread)
        images.has_thread = thread_start(read_queue, NULL, "cgshim-read");
    if (!images.has_thread)
        return false;
    DL_APPEND(images.queue, image);
    image->progress = QUEUED;
    return true;
}

static struct handle *find(const void *handle)
{
    struct handle *found;

    HASH_FIND_PTR(images.handles, &handle, found);
    return found;
}

static void free_image(struct image *image)
{
    while (image->progress == READING)
        mutex_wait(&images.lock, &images.has_read);
    if (image->progress == QUEUED)
        DL_DELETE(images.queue, image);
    traits_free(&image->traits);
    free(image);
}

/* Removing an owner also removes its aliases, and frees its image. */
static void remove_handle(struct handle *removed)
{
    struct image *image = removed->is_alias ? NULL : removed->image;
    struct handle *handle;
    struct handle *next;

    HASH_ITER (hh, images.handles, handle, next) {
        if (handle == removed || handle->image == image) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash
            HASH_DEL(images.handles, handle);
            free(handle);
        }
    }
    if (image)
        free_image(image);
}

static bool insert(struct handle made)
{
    struct handle *handle = find(made.handle);

    if (handle)
        remove_handle(handle);
    if (!(handle = malloc(sizeof *handle)))
        return false;
    *handle = made;
    HASH_ADD_PTR(images.handles, handle, handle);
    if (TABLE_ADDED(handle))
        return true;
    free(handle);
    return false;
}

void images_add(const void *owner, CUcontext context, const void *image, bool is_preserved)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct image *made = malloc(sizeof *made);

    images_remove(owner);
    if (!made)
        return;
    pthread_once(&once, find_targets);
    *made = (struct image){.data = image};
    if (!is_preserved)
        read_now(made);
    mutex_lock(&images.lock);
    if (!insert((struct handle){.handle = owner, .context = context, .image = made}))
        free_image(made);
    mutex_unlock(&images.lock);
}

void images_add_file(const void *owner, CUcontext context, const char *path)
{
    int saved_errno = errno;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    size_t size = file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    /* The extra byte is the zero that ends PTX text. */
    unsigned char *contents = scratch_map(size + 1);

    if (contents && read(file, contents, size) == (ssize_t)size)
        images_add(owner, context, contents, false);
    else
        images_remove(owner);
    if (contents)
        scratch_unmap(contents, size + 1);
    if (file >= 0)
        close(file);
    errno = saved_errno;
}

void images_add_alias(const void *handle, CUcontext context, const void *known)
{
    mutex_lock(&images.lock);

    const struct handle *original = find(known);
    const struct handle *old = find(handle);

    if (original && (!old || old->image != original->image))
        insert((struct handle){
            .handle = handle, .context = context, .image = original->image, .is_alias = true});
    mutex_unlock(&images.lock);
}

void images_remove(const void *owner)
{
    mutex_lock(&images.lock);

    struct handle *handle = find(owner);

    if (handle)
        remove_handle(handle);
    mutex_unlock(&images.lock);
}

void images_remove_context(CUcontext context)
{
    mutex_lock(&images.lock);
    for (struct handle *handle = images.handles; handle;) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that uthash moves the head
        if (handle->context == context) {
            remove_handle(handle);
            handle = images.handles;
        } else {
            handle = handle->hh.next;
        }
    }
    mutex_unlock(&images.lock);
}

/* Takes the lock. */
static struct image *lock_and_want(const void *handle, const char *kernel_name)
{
    mutex_lock(&images.lock);

    const struct handle *found = find(handle);

    if (!found)
        return NULL;
    found->image->wanted_groups |=
        traits_group((struct bytes){(const unsigned char *)kernel_name, strlen(kernel_name)});
    return found->image;
}

static bool has_answer(const struct image *image, const char *kernel_name)
{
    return image->has_been_read && !(traits_find(&image->traits, kernel_name) & TRAIT_DEFERRED);
}

static bool needs_reading(const struct image *image, const char *kernel_name)
{
    return image && image->progress == IDLE && !has_answer(image, kernel_name);
}

void images_read_ahead(const void *handle, const char *kernel_name)
{
    struct image *image = lock_and_want(handle, kernel_name);

    if (needs_reading(image, kernel_name))
        hand_to_thread(image);
    mutex_unlock(&images.lock);
}

bool images_find(const void *handle, const char *kernel_name, struct code_facts *facts)
{
    struct image *image = lock_and_want(handle, kernel_name);

    if (needs_reading(image, kernel_name) && !hand_to_thread(image))
        read_now(image);

    bool is_known = !image || has_answer(image, kernel_name);

    *facts = (struct code_facts){TRAIT_UNREADABLE, "was loaded where cgshim could not see it"};
    if (image && is_known)
        *facts = (struct code_facts){traits_find(&image->traits, kernel_name),
                                     image_error_text(image->error)};
    mutex_unlock(&images.lock);
    return is_known;
}
