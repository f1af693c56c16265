#include "shim/hooks/attachments.h"

#include <pthread.h>
#include <stdlib.h>

#include "shim/state/bypass.h"
#include "util/table.h"

struct attachment {
    CUcontext context;
    struct attachment *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct attachment *attachments;

void attachments_add(CUcontext context)
{
    struct attachment *attachment = malloc(sizeof *attachment);

    if (!attachment) {
        bypass_for_good("an attachment to a context could not be recorded");
        return;
    }
    attachment->context = context;
    pthread_mutex_lock(&lock);
    LL_PREPEND(attachments, attachment);
    pthread_mutex_unlock(&lock);
}

bool attachments_remove(CUcontext context)
{
    struct attachment *attachment;

    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(attachments, attachment, context, context);
    if (attachment)
        LL_DELETE(attachments, attachment);
    pthread_mutex_unlock(&lock);
    if (!attachment)
        return false;
    free(attachment);
    return true;
}

void attachments_forget(CUcontext context)
{
    while (attachments_remove(context))
        continue;
}
