#include "shim/hooks/attachments.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "shim/state/bypass.h"
#include "util/table.h"

struct attachment {
    CUcontext context;
    struct attachment *next;
};

static struct mutex lock = MUTEX(LOCK_ATTACHMENTS);
static struct attachment *attachments;

void attachments_add(CUcontext context)
{
    struct attachment *attachment = malloc(sizeof *attachment);

    if (!attachment) {
        bypass_for_good("an attachment to a context could not be recorded");
        return;
    }
    attachment->context = context;
    mutex_lock(&lock);
    LL_PREPEND(attachments, attachment);
    mutex_unlock(&lock);
}

bool attachments_remove(CUcontext context)
{
    struct attachment *attachment;

    mutex_lock(&lock);
    LL_SEARCH_SCALAR(attachments, attachment, context, context);
    if (attachment)
        LL_DELETE(attachments, attachment);
    mutex_unlock(&lock);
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
