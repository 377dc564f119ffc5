#pragma once

#include <graft/executor.h>

namespace graft::control {

Kernel compile_branches(Node node);
Kernel compile_truth(Node node);
Kernel compile_string_length(Node node);
Kernel compile_switch(Node node);
Kernel compile_merge(Node node);
Kernel compile_copy(Node node);
Kernel compile_token(Node node);
Kernel compile_loop(Node node);
Kernel compile_scan(Node node);
Kernel compile_while(Node node);
Kernel compile_frame(Node node);

// A kernel that runs subgraphs. Each preparation gets its own copy of `body` to work in.
template <class Body>
Kernel with_subgraphs(const Body& body) {
  return {.prepare = [body](const Preparation& preparation) { preparation.run(body); },
          .runs_subgraphs = true};
}

}  // namespace graft::control
