#include "shim/state/attributes.h"

static bool narrow(uint8_t *field, unsigned value)
{
    *field = (uint8_t)value;
    return value <= UINT8_MAX;
}

/* Field by field, because the rest of each 64-byte union may be garbage. */
static bool read_value(struct attributes *attributes, const CUlaunchAttribute *attribute)
{
    const CUlaunchAttributeValue *value = &attribute->value;

    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return narrow(&attributes->cluster[0], value->clusterDim.x) &&
               narrow(&attributes->cluster[1], value->clusterDim.y) &&
               narrow(&attributes->cluster[2], value->clusterDim.z);
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        return narrow(&attributes->preferred_cluster[0], value->preferredClusterDim.x) &&
               narrow(&attributes->preferred_cluster[1], value->preferredClusterDim.y) &&
               narrow(&attributes->preferred_cluster[2], value->preferredClusterDim.z);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        return narrow(&attributes->cluster_policy, value->clusterSchedulingPolicyPreference);
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        return value->programmaticStreamSerializationAllowed == 1;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        return narrow(&attributes->sync_domain, value->memSyncDomain);
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        attributes->default_domain = value->memSyncDomainMap.default_;
        attributes->remote_domain = value->memSyncDomainMap.remote;
        return true;
    default:
        return false;
    }
}

static bool asks_for_nothing(const CUlaunchAttribute *attribute)
{
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
        return true;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return attribute->value.cooperative == 0;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        return attribute->value.programmaticStreamSerializationAllowed == 0;
    default:
        return false;
    }
}

bool attributes_read(struct attributes *attributes, const CUlaunchAttribute *list, unsigned count)
{
    uint32_t seen = 0;

    *attributes = (struct attributes){0};
    if (count > 0 && !list)
        return false;
    for (const CUlaunchAttribute *attribute = list; count > 0; count--, attribute++) {
        bool is_idle = asks_for_nothing(attribute);

        if (!is_idle && !read_value(attributes, attribute))
            return false;
        /* What a repeated attribute means is the driver's to say. */
        if (attribute->id != CU_LAUNCH_ATTRIBUTE_IGNORE && (seen >> attribute->id & 1))
            return false;
        seen |= 1U << attribute->id;
        if (!is_idle)
            attributes->present |= (uint16_t)(1U << attribute->id);
    }
    return true;
}

unsigned attributes_write(const struct attributes *attributes,
                          CUlaunchAttribute list[MAX_ATTRIBUTES])
{
    const uint8_t *cluster = attributes->cluster;
    const uint8_t *preferred = attributes->preferred_cluster;
    const CUlaunchAttribute all[MAX_ATTRIBUTES] = {
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value.clusterDim = {cluster[0], cluster[1], cluster[2]}},
        {.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
         .value.preferredClusterDim = {preferred[0], preferred[1], preferred[2]}},
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
         .value.clusterSchedulingPolicyPreference = attributes->cluster_policy},
        {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         .value.programmaticStreamSerializationAllowed = 1},
        {.id = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, .value.memSyncDomain = attributes->sync_domain},
        {.id = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
         .value.memSyncDomainMap = {attributes->default_domain, attributes->remote_domain}},
        {.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
         .value.sharedMemCarveout = attributes->carveout},
    };
    unsigned count = 0;

    for (unsigned i = 0; i < MAX_ATTRIBUTES; i++)
        if (attributes_have(attributes, all[i].id))
            list[count++] = all[i];
    return count;
}
