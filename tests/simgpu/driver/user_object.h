// User objects: the application's resources, which last as long as it or a graph refers to them.
#pragma once

#include "graph.h"

// Gives the clone a reference for each of the graph's.
void user_objects_share(CUgraph clone, CUgraph graph);
void user_objects_release(CUgraph graph);
