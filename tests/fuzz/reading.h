// The pipeline is loaded once: that takes far longer than a small model, and libFuzzer's counters
// lie in the plugins, which must stay mapped.
#pragma once

#include "compiler/compiler.h"

namespace graft::fuzz {

inline const Pipeline& default_pipeline() {
  static const Pipeline& pipeline = *new Pipeline(load_pipeline("default", {}));
  return pipeline;
}

// The default pipeline with this frontend alone.
inline Pipeline pipeline_of(const std::string& frontend) {
  Pipeline pipeline = default_pipeline();
  std::erase_if(pipeline.frontends, [&](const auto& part) { return part->part.name != frontend; });
  return pipeline;
}

inline const SessionOptions on_one_thread{.threads = 1};

}  // namespace graft::fuzz

// libFuzzer counts only in the code that is loaded by the end of this.
extern "C" [[gnu::used]] inline int LLVMFuzzerInitialize(int*, char***) {
  graft::fuzz::default_pipeline();
  return 0;
}
