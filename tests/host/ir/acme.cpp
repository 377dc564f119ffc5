// A vendor's passes, good and bad.
#include <graft/pass.h>

namespace {

using namespace graft;

// Makes every kind of edit, and then thinks better of it.
bool hesitate(Rewriter& rewriter, Node node) {
  const Value found = rewriter.add("NonZero", {node.input(0)});
  const Value sum = rewriter.add("Add", {node.input(0), rewriter.scalar(1.0F)});
  Builder::set_placement(node.input(0), {"NC", "acme.tiles"});
  for (const Use& use : node.output().uses()) {
    Builder::set_control_inputs(use.node, {found.producer()});
    Builder::set_expected_shape(use.node, use.index, Shape{6});
  }
  Rewriter::replace(node, sum);
  Rewriter::erase(node);
  return node.graph().nodes().empty();
}

bool rebuild(Rewriter& rewriter, Node node) {
  Rewriter::replace(node, rewriter.add(std::string(node.op()), node.inputs()));
  return true;
}

// One rewrite for each node of the model's own graph that is an `op`.
Pass once(std::string name, const char* op, bool (*edit)(Rewriter&, Node)) {
  return {.name = std::move(name), .run = [=](const PassRun& run) {
            for (const Node node : run.graph().nodes())
              if (node.is(op))
                run.rewrite(op, run.graph(),
                            [&](Rewriter& rewriter) { return edit(rewriter, node); });
          }};
}

Pass declaring(Pass pass) {
  pass.destroys = {"edges-agree"};
  return pass;
}

bool ask_for_six(Rewriter&, Node node) {
  Builder::set_expected_shape(node, 0, Shape{6});
  return true;
}

bool skip_producer(Rewriter& rewriter, Node node) {
  rewriter.set_use({node, 0}, node.input(0).producer().input(0));
  return true;
}

bool read_itself(Rewriter& rewriter, Node node) {
  rewriter.set_use({node, 0}, node.output());
  return true;
}

bool change_shape(Rewriter& rewriter, Node node) {
  Rewriter::replace(node, rewriter.scalar(1.0F));
  return true;
}

void label_inputs(const PassRun& run) {
  run.rewrite("label", run.graph(), [&](Rewriter&) {
    for (const Value input : run.graph().arguments()) Builder::set_format(input, "NCHW");
    return true;
  });
}

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(once("acme.hesitate", "Neg", hesitate));
  registry.add(once("acme.rebuild", "Neg", rebuild));
  registry.add(rule_pass("acme.spin", "", {{"Neg", rebuild}}));
  registry.add(once("acme.cycle", "Neg", read_itself));
  registry.add(once("acme.shrink", "Neg", change_shape));
  registry.add(once("acme.skip", "Neg", skip_producer));
  registry.add(declaring(once("acme.ask", "Neg", ask_for_six)));
  registry.add(Pass{.name = "acme.stray", .run = [](const PassRun& run) {
                      Builder::set_name(run.graph().arguments()[0], "other");
                    }});
  registry.add(
      Pass{.name = "acme.format-refiner", .run = label_inputs, .establishes = {"formats-refined"}});
}
