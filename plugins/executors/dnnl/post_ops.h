// Element-wise nodes as oneDNN's eltwise and binary operations.
#pragma once

#include "group.h"

namespace graft::onednn {

// A chain of steps, each on the result of the one before and of the same shape.
class PostOps {
 public:
  // Whether `node` can be such a step on its input `flowing`.
  static bool accepts(Node node, Value flowing);

  void append(const Group& group, Node node, Value flowing);
  void append_rest(const Group& group);
  void append_linear(float factor, float shift);
  void append_add(const Operand& operand);

  // The chain, as part of a primitive.
  struct Fusion {
    dnnl::post_ops post_ops;
    std::map<int, Buffer> arguments;
    std::optional<Buffer> summand;  // The output must start as this.
  };
  // How the primitive sees a tensor that broadcasts to its output; none if it cannot.
  using View = std::function<std::optional<Desc>(const Desc&)>;
  // `in_use` are the other inputs that the primitive reads.
  std::optional<Fusion> fuse(const Plan& plan, const Buffer& output, const View& view,
                             std::vector<std::optional<size_t>> in_use) const;

  // The chain, as primitives of its own. `from` may be `to`, and lies like it.
  void run(Plan& plan, Buffer from, const Buffer& to) const;

  struct Step {
    dnnl::algorithm algorithm;
    float alpha = 0;
    float beta = 0;
    std::optional<Operand> operand;  // For a binary one.
  };

 private:
  int64_t count(dnnl::algorithm algorithm) const {
    return std::ranges::count(steps_, algorithm, &Step::algorithm);
  }

  std::vector<Step> steps_;
};

}  // namespace graft::onednn
