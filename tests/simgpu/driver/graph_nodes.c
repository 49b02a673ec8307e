// Nodes that the application adds to a graph by hand, or changes.
#include "context.h"
#include "graph.h"
#include "host_call.h"
#include "launch.h"
#include "transfer.h"

// Each newer structure only adds members.
CUgraphNodeParams graph_kernel_params(const CUDA_KERNEL_NODE_PARAMS *params) {
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    memcpy(&any.kernel, params, sizeof *params);
    return any;
}

CUgraphNodeParams graph_memset_params(const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context) {
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset.ctx = context};
    memcpy(&any.memset, params, sizeof *params);
    return any;
}

CUgraphNodeParams graph_memcpy_params(const CUDA_MEMCPY3D *params, CUcontext context) {
    return (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
                               .memcpy = {.copyCtx = context, .copyParams = *params}};
}

static CUresult kernel_work(const CUgraphNodeParams *any, bool cooperative, Work **work) {
    CUDA_KERNEL_NODE_PARAMS params;
    memcpy(&params, &any->kernel, sizeof params);
    CUcontext context = !params.func && params.ctx ? params.ctx : context_current();
    TRY(context_check(context));
    return launch_work(&params, context, cooperative, work);
}

static CUresult child_work(const CUDA_CHILD_GRAPH_NODE_PARAMS *params, Work **work) {
    bool moved = params->ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    REQUIRE(handle_is(params->graph, GRAPH) && !(moved && params->graph->owned), INVALID_VALUE);
    ANSWER(work, moved ? graph_adopt(params->graph) : graph_snapshot(params->graph));
}

static CUresult make_work(const CUgraphNodeParams *params, bool cooperative, Work **work) {
    CUDA_MEMSET_NODE_PARAMS rows;
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY: ANSWER(work, NULL);
    case CU_GRAPH_NODE_TYPE_KERNEL: return kernel_work(params, cooperative, work);
    case CU_GRAPH_NODE_TYPE_GRAPH: return child_work(&params->graph, work);
    case CU_GRAPH_NODE_TYPE_HOST:
        REQUIRE(params->host.fn, INVALID_VALUE);
        ANSWER(work, host_work(params->host.fn, params->host.userData));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        TRY(context_check(params->memcpy.copyCtx));
        return copy_work(&params->memcpy.copyParams, work);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        TRY(context_check(params->memset.ctx));
        return memset_work(memcpy(&rows, &params->memset, sizeof rows), work);
    default:
        complain("libcuda.so.1 does not simulate graph nodes of type %d", params->type);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

API(cuGraphAddNode_v2, 12030, AFTER_INIT, (CUgraphNode *, node), (CUgraph, graph),
    (const CUgraphNode *, after), (const CUgraphEdgeData *, edges), (size_t, count),
    (CUgraphNodeParams *, params)) {
    REQUIRE(node && params && graph_has_nodes(graph, after, count), INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(!list_has(&(List){(void **)after, i}, after[i]), INVALID_VALUE);
        REQUIRE(!edges || graph_edge_is_valid(after[i], params->type, &edges[i]), INVALID_VALUE);
    }
    Work *work;
    TRY(make_work(params, false, &work));
    *node = graph_add(graph, work, &(List){(void **)after, count});
    work_drop(work);
    return CUDA_SUCCESS;
}

#define PLACE (CUgraphNode *, node), (CUgraph, graph), (const CUgraphNode *, after), (size_t, count)
#define ADD(...)                                                                                   \
    CUgraphNodeParams any = __VA_ARGS__;                                                           \
    return do_cuGraphAddNode_v2(node, graph, after, NULL, count, &any)

API(cuGraphAddNode, 12020, AFTER_INIT, PLACE, (CUgraphNodeParams *, params)) {
    return do_cuGraphAddNode_v2(node, graph, after, NULL, count, params);
}

API(cuGraphAddEmptyNode, 10000, AFTER_INIT, PLACE) {
    ADD({.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

API(cuGraphAddKernelNode_v2, 12000, AFTER_INIT, PLACE, (const CUDA_KERNEL_NODE_PARAMS *, params)) {
    REQUIRE(params, INVALID_VALUE);
    ADD(graph_kernel_params(params));
}

API(cuGraphAddKernelNode, 10000, AFTER_INIT, PLACE, (const CUDA_KERNEL_NODE_PARAMS_v1 *, params)) {
    REQUIRE(params, INVALID_VALUE);
    CUDA_KERNEL_NODE_PARAMS extended = {0};
    ADD(graph_kernel_params(memcpy(&extended, params, sizeof *params)));
}

API(cuGraphAddMemsetNode, 10000, AFTER_INIT, PLACE, (const CUDA_MEMSET_NODE_PARAMS *, params),
    (CUcontext, context)) {
    REQUIRE(params, INVALID_VALUE);
    ADD(graph_memset_params(params, context));
}

API(cuGraphAddMemcpyNode, 10000, AFTER_INIT, PLACE, (const CUDA_MEMCPY3D *, params),
    (CUcontext, context)) {
    REQUIRE(params, INVALID_VALUE);
    ADD(graph_memcpy_params(params, context));
}

API(cuGraphAddHostNode, 10000, AFTER_INIT, PLACE, (const CUDA_HOST_NODE_PARAMS *, params)) {
    REQUIRE(params, INVALID_VALUE);
    ADD({.type = CU_GRAPH_NODE_TYPE_HOST, .host = {params->fn, params->userData}});
}

API(cuGraphAddChildGraphNode, 10000, AFTER_INIT, PLACE, (CUgraph, child)) {
    ADD({.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph.graph = child});
}

static CUresult set_work(CUgraphNode node, const CUgraphNodeParams *params, bool cooperative) {
    Work *old = node->work;
    TRY(make_work(params, cooperative, &node->work));
    work_drop(old);
    return CUDA_SUCCESS;
}

CUresult graph_set(CUgraphNode node, const CUgraphNodeParams *params) {
    REQUIRE(params && graph_node_is(node, params->type), INVALID_VALUE);
    return set_work(node, params,
                    params->type == CU_GRAPH_NODE_TYPE_KERNEL && launch_is_cooperative(node->work));
}

API(cuGraphNodeSetParams, 12020, AFTER_INIT, (CUgraphNode, node), (CUgraphNodeParams *, params)) {
    return graph_set(node, params);
}

API(cuGraphKernelNodeSetParams_v2, 12000, AFTER_INIT, (CUgraphNode, node),
    (const CUDA_KERNEL_NODE_PARAMS *, params)) {
    REQUIRE(params, INVALID_VALUE);
    CUgraphNodeParams any = graph_kernel_params(params);
    return graph_set(node, &any);
}

API(cuGraphKernelNodeSetAttribute, 11000, AFTER_INIT, (CUgraphNode, node), (CUkernelNodeAttrID, id),
    (const CUkernelNodeAttrValue *, value)) {
    REQUIRE(value && graph_node_is(node, CU_GRAPH_NODE_TYPE_KERNEL), INVALID_VALUE);
    CUDA_KERNEL_NODE_PARAMS params = launch_params(node->work);
    CUgraphNodeParams any = graph_kernel_params(&params);
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_PRIORITY: node->priority = value->priority; return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: return set_work(node, &any, value->cooperative);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: return launch_check_cluster(value);
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
}

API(cuGraphKernelNodeGetAttribute, 11000, AFTER_INIT, (CUgraphNode, node), (CUkernelNodeAttrID, id),
    (CUkernelNodeAttrValue *, value)) {
    REQUIRE(value && graph_node_is(node, CU_GRAPH_NODE_TYPE_KERNEL), INVALID_VALUE);
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_PRIORITY: ANSWER(&value->priority, node->priority);
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        ANSWER(&value->cooperative, launch_is_cooperative(node->work));
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
}

API(cuGraphKernelNodeCopyAttributes, 11000, AFTER_INIT, (CUgraphNode, to), (CUgraphNode, from)) {
    CUkernelNodeAttrValue value;
    TRY(do_cuGraphKernelNodeGetAttribute(from, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    TRY(do_cuGraphKernelNodeSetAttribute(to, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    to->priority = from->priority;
    return CUDA_SUCCESS;
}
