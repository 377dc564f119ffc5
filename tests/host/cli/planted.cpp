// Passes and an executor with faults, for `graft verify` to find.
#include <graft/executor.h>
#include <graft/op.h>
#include <graft/pass.h>

#include <csignal>
#include <thread>

namespace {

using namespace graft;

// Sub(a, b) => Add(a, Neg(b)), but the node named "bad" gets its operands swapped.
bool expand_sub(Rewriter& rewriter, Node node) {
  const size_t first = node.name() == "bad" ? 1 : 0;
  const Value negated = rewriter.add("Neg", {node.input(1 - first)});
  Rewriter::replace(node, rewriter.add("Add", {node.input(first), negated}));
  return true;
}

// ReduceSum(x) => ReduceMax(x), which is right only for a single element.
bool sum_as_max(Rewriter& rewriter, Node node) {
  Rewriter::replace(node, rewriter.add("ReduceMax", node.inputs()));
  return true;
}

// Gather(x, i) => Gather(x, i + 100), which fails when it runs.
bool shift_indices(Rewriter& rewriter, Node node) {
  if (node.input(1).producer()) return false;
  const Value shifted = rewriter.add("Add", {node.input(1), rewriter.list(Sizes{100})});
  Rewriter::replace(node, rewriter.add("Gather", {node.input(0), shifted}));
  return true;
}

// Runs Abs and its own op Same. It forgets the last element of the node named "bad".
class Sloppy : public Executor {
 public:
  bool claims(Node node) const override { return node.is("Abs") || node.is("Same"); }

  Kernel compile(Node node) const override {
    return Kernel::of([name = std::string(node.name()), is_abs = node.is("Abs")](const Call& call) {
      if (name == "crash") std::raise(SIGSEGV);
      const auto items = call.input(0).span<float>();
      std::ranges::transform(items, call.output().data<float>(),
                             [&](float item) { return is_abs ? std::abs(item) : item; });
      if (name == "bad") call.output().span<float>().back() = -1;
    });
  }
};

void infer_same(const Inference& op) { op.set_output(0, op.input(0).without_contents()); }

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(rule_pass("planted.expand", "", {{"Sub", expand_sub, "sub-as-add"}}));
  registry.add(rule_pass("planted.sum", "", {{"ReduceSum", sum_as_max}}));
  registry.add(rule_pass("planted.shift", "", {{"Gather", shift_indices}}));
  registry.add(Pass{"planted.crash", "", [](const PassRun&) { std::raise(SIGSEGV); }});
  registry.add(Pass{"planted.hang", "",
                    [](const PassRun&) { std::this_thread::sleep_for(std::chrono::hours(1)); }});
  registry.add(OpLibrary{"planted.ops", "", {{.name = "Same", .infer = infer_same}}});
  registry.add(ExecutorDefinition{"planted.sloppy", "",
                                  [](const Attributes&) { return std::make_unique<Sloppy>(); }});
}
