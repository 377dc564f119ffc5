#include <bit>

#include "chain.h"

namespace graft::opencl {

const char* type_name(DType dtype) {
  switch (dtype) {
    case DType::f32: return "float";
    case DType::i32: return "int";
    case DType::i64: return "long";
    case DType::boolean: return "uchar";
    default: return nullptr;
  }
}

bool is_all_float(Node node) {
  for (size_t i = 0; i < node.input_count(); ++i)
    if (node.input(i) && !node.is_value_input(i) && node.input(i).dtype() != DType::f32)
      return false;
  return node.output_count() == 1 && node.output().dtype() == DType::f32;
}

std::string literal(float number) {
  return cat("as_float(", std::bit_cast<uint32_t>(number), "u)");
}

Operand Group::operand(Value value) const {
  if (!value) return {};
  const Tensor constant = value.constant();
  if (!constant) {
    if (node_.is("Fused")) return Operand(value.index());
    size_t input = 0;
    while (node_.input(input) != value || node_.is_value_input(input)) ++input;
    return Operand(input);
  }
  std::shared_ptr<void> block = weights_[value].lock();
  if (!block) {
    block = {device.allocate(constant.byte_size(), constant.data()),
             [&owner = device](void* address) { owner.release(address); }};
    weights_[value] = block;
  }
  return {block, constant.shape()};
}

namespace {

bool has_usable_operands(Node node) {
  const auto is_usable = [](Value value) {
    if (!value) return true;
    const Type type = value.type();
    return type_name(type.dtype()) && type.has_rank() && type.rank() <= max_rank;
  };
  return node.fault().empty() && std::ranges::all_of(node.inputs(), is_usable) &&
         std::ranges::all_of(node.outputs(), is_usable);
}

class OpenClExecutor : public Executor {
 public:
  explicit OpenClExecutor(const Attributes& options) : device_(options) {
    for (const auto add : {add_chains, add_products, add_windows, add_lines, add_movements})
      add(methods_);
  }

  // A Fused node can come from a file, so its body is checked like any group.
  bool claims(Node node) const override {
    const std::vector<Node> members = Group::members_of(node);
    if (members.empty()) return false;
    const auto method = methods_.find(members[0].op());
    if (method == methods_.end() || !has_usable_operands(members[0]) ||
        !method->second.claims(members[0]))
      return false;
    for (auto next = members.begin() + 1; next != members.end(); ++next)
      if (!extends({members.begin(), next}, *next)) return false;
    const auto is_constant = [](Value input) { return !input || input.constant(); };
    return !node.is("Fused") ||
           (method->second.takes_chain && node.subgraph(0).results() == members.back().outputs() &&
            std::ranges::none_of(node.inputs(), is_constant));
  }

  bool extends(const std::vector<Node>& group, Node next) const override {
    return methods_.at(group.front().op()).takes_chain && has_usable_operands(next) &&
           Chain::extends(group, next);
  }

  Kernel compile(Node node) const override {
    const Group group(node, device_, weights_);
    Kernel kernel = methods_.at(group.first().op()).compile(group);
    for (size_t i = 0; i < std::min<size_t>(node.input_count(), 64); ++i)
      if (node.input(i).constant()) kernel.packed_inputs.push_back(i);
    return kernel;
  }

  void wait() const override { device_.wait(); }
  void record_time(int64_t* nanoseconds) const override { device_.record_time(nanoseconds); }
  void* allocate(size_t bytes) const override { return device_.allocate(bytes); }
  void release(void* address) const noexcept override { device_.release(address); }
  void copy(void* to, const void* from, size_t bytes, GraftCopyKind kind) const override {
    device_.copy(to, from, bytes, kind);
  }

 private:
  mutable Device device_;
  mutable Weights weights_;
  Methods methods_;
};

}  // namespace
}  // namespace graft::opencl

GRAFT_PLUGIN(registry) {
  using namespace graft;
  registry.add(ExecutorDefinition{
      .name = "opencl",
      .summary = "Runs float32 networks on an OpenCL device, with CLBlast and generated kernels",
      .open =
          [](const Attributes& options) {
            return std::make_unique<opencl::OpenClExecutor>(options);
          },
      .options = {{"platform", ""},
                  {"device", 0},
                  {"cache", ""},
                  {"build_flags", ""},
                  {"memory_megabytes", 0}},
      .needs = {"edges-agree", "transfers-inserted"},
      .has_queue = true,
      .has_memory = true});
}
