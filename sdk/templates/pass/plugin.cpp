#include <graft/pass.h>

namespace {

// Relu(x) - Relu(-x)  =>  x
bool join_halves(graft::Rewriter& rewriter, graft::Node sub) {
  const auto upper = sub.input(0).producer("Relu");
  const auto lower = sub.input(1).producer("Relu");
  if (!upper || !lower) return false;

  const auto negation = lower.input(0).producer("Neg");
  if (!negation || negation.input(0) != upper.input(0)) return false;

  rewriter.replace(sub, upper.input(0));
  return true;
}

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(
      graft::rule_pass("@PART@", "Turns Relu(x) - Relu(-x) into x", {{"Sub", join_halves}}));
}
