// Removes the conversions that need not happen at run time.
#include "common/lossless.h"
#include "common/reshapes.h"

namespace {

using namespace graft;

bool converts(Node node, std::string_view format, std::string_view from, std::string_view to) {
  return node.is("ConvertLayout") && node.fault().empty() && node.control_inputs().empty() &&
         node.text("format") == format && node.text("from") == from && node.text("to") == to;
}

// Between reshape-removal and reshape-recovery, a node may see its input in another shape.
bool reshapes_input(Node node) {
  const auto expected = node.expected_shape(0);
  const Type given = node.input(0).type();
  return expected && given.has_rank() && differ(*expected, given.shape());
}

// ConvertLayout(ConvertLayout(x, a -> b), b -> a)  =>  x
bool cancel_inverse(Rewriter& rewriter, Node outer) {
  const Node inner = outer.input(0).producer();
  if (!converts(inner, outer.text("format"), outer.text("to"), outer.text("from"))) return false;
  if (reshapes_input(outer) || (reshapes_input(inner) && !inner.text("from").empty())) return false;
  replace_across_shapes(rewriter, outer.output(), inner.input(0));
  return true;
}

bool same_shape_seen(Node a, Node b) {
  return (!reshapes_input(a) && !reshapes_input(b)) ||
         same_shape(a.output().type(), b.output().type());
}

// p = ConvertLayout(x, a -> b), q = ConvertLayout(x, a -> b)  =>  q = p
bool share_equal(Rewriter& /*rewriter*/, Node node) {
  for (const auto& [twin, index] : node.input(0).uses()) {
    if (twin != node && converts(twin, node.text("format"), node.text("from"), node.text("to")) &&
        same_shape_seen(twin, node) && twin.output().use_count() > 0) {
      Rewriter::replace(node, twin.output());
      return true;
    }
  }
  return false;
}

// ConvertLayout(constant)  =>  constant
bool convert_constant(const PassRun& run, Node node) {
  if (!node.input(0).constant() || node.expected_shape(0)) return false;
  const Value constant = run.evaluate(node, "generic")[0];
  Builder::set_placement(constant,
                         {std::string(node.text("format")), std::string(node.text("to"))});
  Rewriter::replace(node, constant);
  return true;
}

// Cast(Cast(x: f16, f32), f16)  =>  x
bool cancel_casts(Rewriter& rewriter, Node outer) {
  const Node inner = outer.input(0).producer("Cast");
  if (!inner) return false;
  const Value original = inner.input(0);
  if (original.dtype() != outer.output().dtype() ||
      !survives(original.dtype(), inner.output().dtype()) ||
      !original.placement().same_bytes(outer.output().placement())) {
    return false;
  }
  if (!original.layout().empty() && (reshapes_input(inner) || reshapes_input(outer))) return false;
  replace_across_shapes(rewriter, outer.output(), original);
  return true;
}

void cancel_conversions(const PassRun& run) {
  run.apply({{"ConvertLayout", cancel_inverse, "inverse"},
             {"ConvertLayout", share_equal, "equal"},
             {"ConvertLayout", [&](Rewriter&, Node node) { return convert_constant(run, node); },
              "constant"},
             {"Cast", cancel_casts}});
}

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(Pass{.name = "cancel-conversions",
                    .summary = "Cancels, shares and precomputes layout conversions",
                    .run = cancel_conversions,
                    .needs = {"layouts-assigned"}});
}
