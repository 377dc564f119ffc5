#include "parts.h"
#include "post_ops.h"

namespace graft::onednn {
namespace {

constexpr size_t longest_group = 8;  // Well within oneDNN's limit on post-ops.

const Family& family_of(Node node) {
  static const std::unordered_map<std::string_view, const Family*> families{
      {"AveragePool", &pool},         {"Concat", &concat},
      {"Conv", &convolution},         {"ConvTranspose", &convolution},
      {"ConvertLayout", &conversion}, {"Gemm", &matrix_product},
      {"GlobalAveragePool", &pool},   {"GlobalMaxPool", &pool},
      {"MatMul", &matrix_product},    {"MaxPool", &pool},
  };
  const auto found = families.find(node.op());
  return found == families.end() ? elementwise : *found->second;
}

class DnnlExecutor : public Executor {
 public:
  explicit DnnlExecutor(std::string blocked) : blocked_(std::move(blocked)) {}

  // A Fused node can come from a file, so its body is checked like any group.
  bool claims(Node node) const override {
    const Group group(node);
    if (group.nodes().empty() || !group.first().fault().empty() ||
        !family_of(group.first()).claims(group.first()))
      return false;
    std::vector<Node> accepted{group.first()};
    for (const Node next : group.rest()) {
      if (!extends(accepted, next)) return false;
      accepted.push_back(next);
    }
    return !node.is("Fused") ||
           (accepted.size() > 1 && node.subgraph(0).results() == accepted.back().outputs());
  }

  // Post-ops form a chain: none sees a value before the last.
  bool extends(const std::vector<Node>& group, Node next) const override {
    const Value flowing = group.back().output();
    return family_of(group.front()).takes_post_ops && group.size() < longest_group &&
           flowing.only_user() == next && next.output_count() == 1 &&
           PostOps::accepts(next, flowing);
  }

  void choose_layouts(Node node, NodeLayouts& layouts) const override {
    const Group group(node);
    if (const auto choose = family_of(group.first()).choose_layouts)
      choose(group, blocked_, layouts);
  }

  Kernel compile(Node node) const override {
    const Group group(node);
    return family_of(group.first()).compile(group);
  }

 private:
  std::string blocked_;
};

// A block is one vector.
int64_t native_block() {
  const auto wide = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wide) == wide ? 16 : 8;
}

std::unique_ptr<Executor> open(const Attributes& options) {
  const int64_t block = options.integer("block") == 0 ? native_block() : options.integer("block");
  require(block == 8 || block == 16, "block is ", block, "; it can be 8, 16, or 0 for the best");
  const dnnl::version_t& version = *dnnl::version();
  log(GRAFT_LOG_INFO, "dnnl: oneDNN ", version.major, '.', version.minor, ", blocks of ", block);
  return std::make_unique<DnnlExecutor>(block == 8 ? blocked8 : blocked16);
}

}  // namespace
}  // namespace graft::onednn

GRAFT_PLUGIN(registry) {
  using namespace graft::onednn;
  for (const graft::Layout& layout : blocked_layouts()) registry.add(layout);
  registry.add(format_refiner());
  registry.add(
      graft::ExecutorDefinition{.name = "dnnl",
                                .summary = "Runs convolutions, pools and matrix products on oneDNN",
                                .open = graft::onednn::open,
                                .options = {{"block", 0}},
                                .needs = {"edges-agree", "layouts-assigned"},
                                .layouts = {blocked8, blocked16},
                                .compiles_concurrently = true});
}
