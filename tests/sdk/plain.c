/* A plugin in plain C, whose builds differ by these macros.
 *   The pass "acme" does IN_PASS, and turns each Floor into an OP.
 *   The executor "acme.kernels" claims Sign, does IN_KERNEL, and computes x + ADDEND. */
#include <graft/abi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef OP
#define OP "Floor"
#endif
#ifndef ADDEND
#define ADDEND 0
#endif
#ifndef IN_PASS
#define IN_PASS
#endif
#ifndef IN_KERNEL
#define IN_KERNEL
#endif
#ifndef MAJOR
#define MAJOR GRAFT_ABI_MAJOR
#endif

static const GraftHost* host;

static GraftNodeInfo info_of(GraftNode* node) {
  GraftNodeInfo info = {.size = sizeof(info)};
  host->node_info(node, &info);
  return info;
}

static GraftStatus replace_floor(void* self, GraftNode* node, bool* fired) {
  if (strcmp(OP, "Floor") == 0) return GRAFT_OK;
  GraftNodeInfo info = info_of(node);
  GraftNode* added = NULL;
  info.op = OP;
  if (host->add_node(info.graph, &info, NULL, &added) != GRAFT_OK) return GRAFT_FAILED;
  *fired = true;
  return host->replace_uses(info_of(node).outputs[0], info_of(added).outputs[0]);
}

static GraftStatus run_pass(void* self, GraftPassRun* run, GraftGraph* graph,
                            GraftAttributes options) {
  static const GraftRule rule = {.name = "floor", .op = "Floor", .apply = replace_floor};
  IN_PASS;
  return host->apply_rules(run, &rule, 1);
}

static GraftStatus run_kernel(void* self, const GraftCall* call) {
  const float* x = call->inputs[0]->data;
  float* y = call->outputs[0]->data;
  IN_KERNEL;
  for (int64_t i = 0; i < call->outputs[0]->count; ++i) y[i] = x[i] + ADDEND;
  return GRAFT_OK;
}

static GraftStatus prepare(void* self, const GraftCall* call, GraftPrepared* prepared) {
  prepared->run = run_kernel;
  return GRAFT_OK;
}

static GraftStatus compile(void* instance, GraftNode* node, GraftKernel* kernel) {
  kernel->self = malloc(1);
  kernel->prepare = prepare;
  kernel->destroy = free;
  return GRAFT_OK;
}

static GraftStatus claims(void* instance, GraftNode* node, bool* answer) {
  *answer = strcmp(info_of(node).op, "Sign") == 0;
  return GRAFT_OK;
}

static GraftStatus never_extends(void* instance, GraftNode* const* group, size_t group_size,
                                 GraftNode* next, bool* answer) {
  *answer = false;
  return GRAFT_OK;
}

static GraftStatus keep_plain(void* instance, GraftNode* node, GraftPlacement* inputs,
                              GraftPlacement* outputs) {
  return GRAFT_OK;
}

static GraftStatus open_executor(void* self, GraftAttributes options, size_t threads,
                                 void** instance) {
  return GRAFT_OK;
}

static void close_executor(void* instance) {}

static GraftStatus load(const GraftHost* table, GraftRegistry* registry) {
  static const GraftPass pass = {{sizeof(pass), GRAFT_PART_PASS, "acme"}, .run = run_pass};
  static const GraftExecutor executor = {{sizeof(executor), GRAFT_PART_EXECUTOR, "acme.kernels"},
                                         .open = open_executor,
                                         .close = close_executor,
                                         .claims = claims,
                                         .extends = never_extends,
                                         .choose_layouts = keep_plain,
                                         .compile = compile};
  host = table;
  if (host->add_part(registry, &pass.part) != GRAFT_OK) return GRAFT_FAILED;
  return host->add_part(registry, &executor.part);
}

const GraftPlugin* graft_plugin(void) {
  static const GraftPlugin plugin = {MAJOR, GRAFT_ABI_MINOR, load};
  return &plugin;
}
