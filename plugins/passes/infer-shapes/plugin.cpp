#include <graft/pass.h>

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "infer-shapes",
                           .summary = "Applies every op's shape rule again",
                           .run = [](const graft::PassRun& run) { run.infer_types(); },
                           .needs = {"edges-agree"}});
}
