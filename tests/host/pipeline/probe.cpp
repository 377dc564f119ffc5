// Parts that do nothing, for the tests of what they declare.
#include <graft/executor.h>
#include <graft/pass.h>

namespace {

void idle(const graft::PassRun& /*run*/) {}

}  // namespace

GRAFT_PLUGIN(registry) {
  using graft::Pass;
  for (const char* name : {"probe.a", "probe.b", "probe.c"}) registry.add(Pass{name, "Idle", idle});
  registry.add(Pass{.name = "probe.sort", .run = idle, .establishes = {"sorted"}});
  registry.add(Pass{.name = "probe.search", .run = idle, .needs = {"sorted", "edges-agree"}});
  registry.add(Pass{.name = "probe.shuffle", .run = idle, .destroys = {"sorted"}});
  registry.add(Pass{.name = "probe.place", .run = idle, .needs = {"formats-refined"}});
  registry.add(Pass{.name = "probe.tuned",
                    .run = idle,
                    .options = {{"limit", 4},
                                {"scale", 0.5F},
                                {"mode", "fast"},
                                {"axes", std::vector<int64_t>{1, 2}},
                                {"weights", std::vector{1.5F}},
                                {"skip", std::vector<std::string>{"Relu"}}}});

  registry.add(graft::Layout{.name = "probe.tiled"});
  registry.add(graft::ExecutorDefinition{
      .name = "probe.cpu", .options = {{"device", 0}}, .layouts = {"probe.tiled"}});
  registry.add(graft::ExecutorDefinition{
      .name = "probe.npu", .needs = {"sorted"}, .layouts = {"probe.tiled"}});
}
