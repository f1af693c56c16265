/* Each loaded image has one owner handle, a module or a library, and any number of aliases.
 *
 * An image that the program may free is read before its load returns: if it is large, by a thread
 * of its own while the driver works. One that the program has promised to keep is read when a
 * kernel of it is first asked about: by the caller if it is small, or else by a thread that lives
 * until the queue is empty, and which may begin earlier. That thread reads with the lock released,
 * so an unload waits for it before the program may free the bytes. It defers the slow part for
 * kernels that nobody has asked about, and reads the image again if somebody does. */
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
    bool is_preserved;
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
    atomic_bool has_reader; /* the devices can be asked about only once a load has succeeded */
    struct image_reader reader;
} images = {.lock = MUTEX(LOCK_IMAGES), .has_read = PTHREAD_COND_INITIALIZER};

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
    images.has_reader = true;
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

/* On a thread of ours. It takes the lock when it has finished. */
static void read_and_lock(struct image *image, uint64_t deferred_groups)
{
    struct traits traits = {.deferred_groups = deferred_groups};
    enum image_error error = image_scan(&images.reader, image->data, &traits);

    mutex_lock(&images.lock);
    keep_traits(image, traits, error);
    pthread_cond_broadcast(&images.has_read);
}

static void *read_during_load(void *image)
{
    read_and_lock(image, 0);
    mutex_unlock(&images.lock);
    return NULL;
}

static void *read_queue(void *unused)
{
    mutex_lock(&images.lock);
    while (images.queue) {
        struct image *image = images.queue;
        uint64_t deferred_groups = ~image->wanted_groups;

        DL_DELETE(images.queue, image);
        image->progress = READING;
        mutex_unlock(&images.lock);
        read_and_lock(image, deferred_groups);
    }
    images.has_thread = false;
    mutex_unlock(&images.lock);
    return unused;
}

static bool is_large(const struct image *image)
{
    return image_scan_size(&images.reader, image->data) > SMALL_IMAGE_BYTES;
}

/* Returns false if the image is small, or there can be no thread. */
static bool hand_to_thread(struct image *image)
{
    if (!is_large(image))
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

static void await_reader(const struct image *image)
{
    while (image->progress == READING)
        mutex_wait(&images.lock, &images.has_read);
}

static void free_image(struct image *image)
{
    await_reader(image);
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

struct image *images_begin_load(const void *data, bool is_preserved)
{
    struct image *image = malloc(sizeof *image);

    if (!image)
        return NULL;
    *image = (struct image){.data = data, .is_preserved = is_preserved};
    if (is_preserved || !images.has_reader || !is_large(image))
        return image;
    image->progress = READING;
    if (!thread_start(read_during_load, image, "cgshim-read"))
        image->progress = IDLE;
    return image;
}

static void read_before_return(struct image *image)
{
    mutex_lock(&images.lock);
    await_reader(image);
    mutex_unlock(&images.lock);
    if (!image->has_been_read)
        read_now(image);
}

void images_end_load(struct image *image, const void *owner, CUcontext context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    images_remove(owner);
    if (!image)
        return;
    if (owner)
        pthread_once(&once, find_targets);
    if (owner && !image->is_preserved)
        read_before_return(image);
    mutex_lock(&images.lock);
    if (!owner || !insert((struct handle){.handle = owner, .context = context, .image = image}))
        free_image(image);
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
        images_end_load(images_begin_load(contents, false), owner, context);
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
