// The element-wise nodes of a group, as one generated kernel.
#pragma once

#include "group.h"

namespace graft::opencl {

class Chain {
 public:
  // A further operand, which is added to a product before the nodes see it.
  struct Addend {
    Operand operand;
    size_t axes_after = 0;  // It broadcasts as if it had this many more axes, of size 1.
    float factor = 1;
  };
  using Run = std::function<void(const Call&)>;

  static bool extends(const std::vector<Node>& group, Node next);

  // If the group starts with a product, the chain finds that in the output and works in place.
  Chain(const Group& group, const Addend& addend);

  Run prepare(const Preparation& op) const;

 private:
  struct Source {
    Operand operand;
    size_t axes_after;
  };

  Device& device_;
  std::vector<Source> sources_;
  Routine* routine_ = nullptr;  // Null when there is nothing to do.
};

}  // namespace graft::opencl
