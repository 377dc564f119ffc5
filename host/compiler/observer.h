// How tools follow the passes as they run.
#pragma once

#include "ir/ir.h"
#include "pipeline/pipeline.h"

namespace graft {

struct Rewrite {
  std::string rule;
  std::vector<std::string> origins;  // The user's nodes that it erased or, if none, touched.
  std::vector<ir::Node*> added;
};

// Any of these may be empty.
struct Observer {
  std::function<void(const Configured<GraftPass>&)> before_pass;
  // Once the rewrite is committed. Types downstream of it may not have been inferred again yet.
  std::function<void(const Rewrite&)> after_rewrite;
  std::function<void(const Configured<GraftPass>&, bool has_changed)> after_pass;
};

}  // namespace graft
