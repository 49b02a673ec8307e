#include "graph.h"

#include <stdlib.h>

#include "user_object.h"

CUgraph graph_create(void) {
    return handle_create(GRAPH, sizeof(struct CUgraph_st));
}

static void free_node(CUgraphNode node) {
    work_drop(node->work);
    list_clear(&node->dependencies);
    handle_revoke(node);
    free(node);
}

void graph_destroy(CUgraph graph) {
    foreach (struct CUgraphNode_st, node, graph->nodes) free_node(node);
    list_clear(&graph->nodes);
    user_objects_release(graph);
    handle_revoke(graph);
    free(graph);
}

static void add_edge(CUgraphNode from, CUgraphNode to) {
    list_append(&to->dependencies, from);
    from->dependents++;
}

CUgraphNode graph_add(CUgraph graph, Work *work, const List *dependencies) {
    CUgraphNode node = handle_create(GRAPH_NODE, sizeof *node);
    node->graph = graph;
    node->index = graph->nodes.count;
    node->work = work_hold(work);
    foreach (struct CUgraphNode_st, earlier, *dependencies) add_edge(earlier, node);
    list_append(&graph->nodes, node);
    return node;
}

static void clone_node(CUgraph clone, CUgraphNode node) {
    bool is_child = graph_node_type(node) == CU_GRAPH_NODE_TYPE_GRAPH;
    Work *work = is_child ? graph_snapshot(graph_of(node->work)) : work_hold(node->work);
    CUgraphNode copy = graph_add(clone, work, &(List){0});
    copy->cloned_from = node;
    copy->priority = node->priority;
    work_drop(work);
}

// The copy holds the same user objects. It shares all work but child graphs, which can change.
static CUgraph graph_clone(CUgraph graph) {
    CUgraph clone = graph_create();
    foreach (struct CUgraphNode_st, node, graph->nodes) clone_node(clone, node);
    foreach (struct CUgraphNode_st, node, graph->nodes) {
        foreach (struct CUgraphNode_st, earlier, node->dependencies)
            add_edge(clone->nodes.items[earlier->index], clone->nodes.items[node->index]);
    }
    user_objects_share(clone, graph);
    return clone;
}

CUgraphNodeType graph_node_type(CUgraphNode node) {
    return node->work ? node->work->type->node_type : CU_GRAPH_NODE_TYPE_EMPTY;
}

bool graph_node_is(CUgraphNode node, CUgraphNodeType type) {
    return handle_is(node, GRAPH_NODE) && graph_node_type(node) == type;
}

bool graph_has_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count) {
    bool valid = handle_is(graph, GRAPH) && (nodes || !count);
    for (size_t i = 0; valid && i < count; i++)
        valid = handle_is(nodes[i], GRAPH_NODE) && nodes[i]->graph == graph;
    return valid;
}

bool graph_edge_is_valid(CUgraphNode from, CUgraphNodeType to, const CUgraphEdgeData *edge) {
    bool from_kernel = graph_node_type(from) == CU_GRAPH_NODE_TYPE_KERNEL;
    return !edge->to_port && (!edge->from_port || from_kernel) &&
           (!edge->type || (from_kernel && to == CU_GRAPH_NODE_TYPE_KERNEL));
}

typedef struct {
    Work work;
    CUgraph graph;
} Snapshot;

CUgraph graph_of(const Work *snapshot) {
    return ((const Snapshot *)snapshot)->graph;
}

static void destroy_snapshot(Work *work) {
    graph_destroy(graph_of(work));
}

Work *graph_adopt(CUgraph graph) {
    static const WorkType TYPE = {CU_GRAPH_NODE_TYPE_GRAPH, .destroy = destroy_snapshot};
    Snapshot *snapshot = work_create(&TYPE, sizeof *snapshot);
    snapshot->graph = graph;
    graph->owned = true;
    return &snapshot->work;
}

Work *graph_snapshot(CUgraph graph) {
    return graph_adopt(graph_clone(graph));
}

API(cuGraphCreate, 10000, AFTER_INIT, (CUgraph *, graph), (unsigned, flags)) {
    REQUIRE(flags == 0, INVALID_VALUE);
    ANSWER(graph, graph_create());
}

API(cuGraphDestroy, 10000, AFTER_INIT, (CUgraph, graph)) {
    REQUIRE(handle_is(graph, GRAPH) && !graph->owned, INVALID_VALUE);
    REQUIRE(!graph->capturing, ILLEGAL_STATE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

API(cuGraphClone, 10000, AFTER_INIT, (CUgraph *, clone), (CUgraph, graph)) {
    REQUIRE(handle_is(graph, GRAPH), INVALID_VALUE);
    ANSWER(clone, graph_clone(graph));
}

API(cuGraphNodeFindInClone, 10000, AFTER_INIT, (CUgraphNode *, found), (CUgraphNode, original),
    (CUgraph, clone)) {
    REQUIRE(handle_is(original, GRAPH_NODE) && handle_is(clone, GRAPH), INVALID_VALUE);
    foreach (struct CUgraphNode_st, node, clone->nodes)
        if (node->cloned_from == original) ANSWER(found, node);
    return CUDA_ERROR_INVALID_VALUE;
}

static void remove_edge(CUgraphNode from, CUgraphNode to) {
    list_remove(&to->dependencies, from);
    from->dependents--;
}

API(cuGraphDestroyNode, 10000, AFTER_INIT, (CUgraphNode, node)) {
    REQUIRE(handle_is(node, GRAPH_NODE), INVALID_VALUE);
    REQUIRE(!node->graph->capturing, ILLEGAL_STATE);
    list_remove(&node->graph->nodes, node);
    foreach (struct CUgraphNode_st, earlier, node->dependencies) earlier->dependents--;
    foreach (struct CUgraphNode_st, other, node->graph->nodes) {
        other->index -= other->index > node->index;
        if (list_has(&other->dependencies, node)) remove_edge(node, other);
    }
    free_node(node);
    return CUDA_SUCCESS;
}

static bool follows(CUgraphNode node, CUgraphNode ancestor) {
    List reached = {0};
    list_append(&reached, node);
    for (size_t i = 0; i < reached.count; i++)
        list_merge(&reached, &((CUgraphNode)reached.items[i])->dependencies);
    bool found = list_has(&reached, ancestor);
    list_clear(&reached);
    return found;
}

static CUresult connect(CUgraphNode from, CUgraphNode to) {
    REQUIRE(!list_has(&to->dependencies, from) && !follows(from, to), INVALID_VALUE);
    add_edge(from, to);
    return CUDA_SUCCESS;
}

static CUresult disconnect(CUgraphNode from, CUgraphNode to) {
    REQUIRE(list_has(&to->dependencies, from), INVALID_VALUE);
    remove_edge(from, to);
    return CUDA_SUCCESS;
}

static CUresult change_edges(CUresult (*change)(CUgraphNode from, CUgraphNode to), CUgraph graph,
                             const CUgraphNode *from, const CUgraphNode *to,
                             const CUgraphEdgeData *edges, size_t count) {
    REQUIRE(graph_has_nodes(graph, from, count) && graph_has_nodes(graph, to, count),
            INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(!edges || graph_edge_is_valid(from[i], graph_node_type(to[i]), &edges[i]),
                INVALID_VALUE);
        TRY(change(from[i], to[i]));
    }
    return CUDA_SUCCESS;
}

#define EDGES (CUgraph, graph), (const CUgraphNode *, from), (const CUgraphNode *, to)

API(cuGraphAddDependencies_v2, 12030, AFTER_INIT, EDGES, (const CUgraphEdgeData *, edges),
    (size_t, count)) {
    return change_edges(connect, graph, from, to, edges, count);
}

API(cuGraphAddDependencies, 10000, AFTER_INIT, EDGES, (size_t, count)) {
    return do_cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}

API(cuGraphRemoveDependencies_v2, 12030, AFTER_INIT, EDGES, (const CUgraphEdgeData *, edges),
    (size_t, count)) {
    return change_edges(disconnect, graph, from, to, edges, count);
}

API(cuGraphRemoveDependencies, 10000, AFTER_INIT, EDGES, (size_t, count)) {
    return do_cuGraphRemoveDependencies_v2(graph, from, to, NULL, count);
}
