#include "user_object.h"

#include <stdlib.h>

struct CUuserObject_st {
    Handle handle;
    CUhostFn destroy;
    void *argument;
    uint64_t references;
};

static void release_object(CUuserObject object, unsigned count) {
    if (object->references -= count) return;
    if (!queue_exiting()) api_call_back(object->destroy, object->argument);
    handle_revoke(object);
    free(object);
}

void user_objects_share(CUgraph clone, CUgraph graph) {
    foreach (struct CUuserObject_st, object, graph->objects) {
        object->references++;
        list_append(&clone->objects, object);
    }
}

void user_objects_release(CUgraph graph) {
    foreach (struct CUuserObject_st, object, graph->objects) release_object(object, 1);
    list_clear(&graph->objects);
}

API(cuUserObjectCreate, 11030, AFTER_INIT, (CUuserObject *, out), (void *, argument),
    (CUhostFn, destroy), (unsigned, references), (unsigned, flags)) {
    REQUIRE(out && destroy && references, INVALID_VALUE);
    REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    CUuserObject object = handle_create(USER_OBJECT, sizeof *object);
    object->destroy = destroy;
    object->argument = argument;
    object->references = references;
    ANSWER(out, object);
}

API(cuUserObjectRetain, 11030, AFTER_INIT, (CUuserObject, object), (unsigned, count)) {
    REQUIRE(handle_is(object, USER_OBJECT) && count, INVALID_VALUE);
    object->references += count;
    return CUDA_SUCCESS;
}

API(cuUserObjectRelease, 11030, AFTER_INIT, (CUuserObject, object), (unsigned, count)) {
    REQUIRE(handle_is(object, USER_OBJECT) && count && count <= object->references, INVALID_VALUE);
    release_object(object, count);
    return CUDA_SUCCESS;
}

API(cuGraphRetainUserObject, 11030, AFTER_INIT, (CUgraph, graph), (CUuserObject, object),
    (unsigned, count), (unsigned, flags)) {
    REQUIRE(handle_is(graph, GRAPH) && handle_is(object, USER_OBJECT), INVALID_VALUE);
    REQUIRE(count && flags <= CU_GRAPH_USER_OBJECT_MOVE, INVALID_VALUE);
    if (!flags) object->references += count;
    while (count--) list_append(&graph->objects, object);
    return CUDA_SUCCESS;
}

API(cuGraphReleaseUserObject, 11030, AFTER_INIT, (CUgraph, graph), (CUuserObject, object),
    (unsigned, count)) {
    REQUIRE(handle_is(graph, GRAPH) && count, INVALID_VALUE);
    unsigned held = 0;
    foreach (struct CUuserObject_st, each, graph->objects) held += each == object;
    REQUIRE(count <= held, INVALID_VALUE);
    for (unsigned i = 0; i < count; i++) list_remove(&graph->objects, object);
    release_object(object, count);
    return CUDA_SUCCESS;
}
