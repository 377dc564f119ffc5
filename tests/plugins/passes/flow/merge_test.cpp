// switch-elimination and merge, and what every other pass must keep of dead values.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::string both = R"("switch-elimination", "merge")";

// %never is dead in every run, and %no or %yes in some.
std::string with_switches(const std::string& nodes) {
  return cat(R"(graph(%x: f32[n], %p: bool[]) {
    %true = const bool[] [1]
    %never, %always = Switch(%x, %true)
    %no, %yes = Switch(%x, %p))",
             "\n", nodes, "}");
}

std::string with_switch(const std::string& nodes) {
  return cat("graph(%x: f32[n], %p: bool[]) { %no, %yes = Switch(%x, %p)\n", nodes, "}");
}

// For both values of %p, and back again.
void expect_both_ways(const std::string& graph, const std::string& pipeline = "default") {
  const auto model = write_file("ways.graft", graph);
  const Session actual(model, {pipeline});
  const Session reference(model, {"reference"});
  for (const bool p : {false, true, false}) {
    SCOPED_TRACE(cat("p = ", p, " in ", graph));
    const std::vector inputs{random_inputs(reference)[0], array<bool>({}, {p})};
    const std::vector<Array> expected = run(reference, inputs);
    const std::vector<Array> outputs = run(actual, inputs);
    for (size_t i = 0; i < expected.size(); ++i)
      expect_close(outputs[i].view(), expected[i].view());
  }
}

void expect_resolved(const std::string& passes, const std::string& before,
                     const std::string& after) {
  expect_rewrite(passes, before, after);
  expect_both_ways(before, pipeline_with(passes));
  expect_both_ways(before);
}

TEST(SwitchElimination, LeavesTheDeadInputOfAMergeOmitted) {
  expect_resolved("switch-elimination", with_switches(R"(
    %a = Neg(%never) %b = Abs(%always) %y = Merge(%a, %b) return %y)"),
                  with_switch("%b = Abs(%x) %y = Merge(_, %b) return %y"));
}

TEST(SwitchElimination, LeavesAnOpenPredicate) {
  expect_no_rewrite(both,
                    with_switch("%a = Neg(%no) %y, %slot = Merge(%a, %yes) return %y, %slot"));
}

TEST(SwitchElimination, KillsAlongControlDependencies) {
  expect_resolved(both, with_switches(R"(
    %pivot = Identity(%never)
    %a = Neg(%x) after(%pivot)
    %b = Abs(%x) after(%never)
    %y = Merge(%a, %b)
    return %y)"),
                  with_switch("%y = Abs(%x) return %y"));
}

TEST(SwitchElimination, KeepsTheLifeOfAKnownPredicate) {
  expect_both_ways(with_switch(R"(
    %pivot = Identity(%yes)
    %true = const bool[] [1]
    %gated = Identity(%true) after(%pivot)
    %never, %sometimes = Switch(%x, %gated)
    %y, %slot = Merge(%sometimes, %no)
    return %slot)"));
}

TEST(SwitchElimination, ReadsAConstantDirectlyWhereAnotherInputGuardsTheNode) {
  expect_resolved("switch-elimination", with_switch(R"(
    %pivot = Identity(%yes)
    %two = const f32[] [2]
    %gated = Identity(%two) after(%pivot)
    %unused, %switched = Switch(%two, %p)
    %a = Mul(%pivot, %gated)
    %b = Add(%a, %switched) after(%pivot)
    %y = Merge(%b, %no)
    return %y)"),
                  with_switch(R"(
    %pivot = Identity(%yes)
    %two = const f32[] [2]
    %a = Mul(%pivot, %two)
    %b = Add(%a, %two)
    %y = Merge(%b, %no)
    return %y)"));
}

TEST(SwitchElimination, KeepsAGuardThatNothingImplies) {
  expect_no_rewrite("switch-elimination", with_switch(R"(
    %pivot = Identity(%yes)
    %two = const f32[] [2]
    %gated = Identity(%two) after(%pivot)
    %a = Mul(%x, %gated)
    %y = Merge(%a, %no)
    return %y)"));
}

TEST(SwitchElimination, KeepsADependencyOnANodeWithEffects) {
  expect_no_rewrite("switch-elimination", R"(
    graph(%x: f32[n]) { %copy = Copy(%x) %t = NoOp() after(%copy) %y = Neg(%x) after(%t) return %y })");
}

TEST(Merge, KeepsTheOriginalSlotsOfTwoLiveInputs) {
  expect_resolved(both, with_switches("%y, %slot = Merge(%no, %never, %yes) return %y, %slot"),
                  with_switch("%y, %slot = Merge(%no, %yes) {slots = [0, 2]} return %y, %slot"));
}

TEST(Merge, BypassesOneLiveInput) {
  expect_resolved("merge",
                  with_switch("%y, %slot = Merge(_, %x) {slots = [4, 7]} return %y, %slot"),
                  with_switch("%slot = const i32[] [7] return %x, %slot"));
}

TEST(Merge, TheSlotIsLiveOnlyWithTheInput) {
  const std::string rest =
      "%other = Size(%no) %narrow = Cast(%other) {to = 6} %y = Merge(%slot, %narrow) return %y";
  expect_resolved("merge", with_switch("%m, %slot = Merge(_, %yes)" + rest), with_switch(R"(
    %pivot = Identity(%yes)
    %one = const i32[] [1]
    %slot = Identity(%one) after(%pivot))" + rest));
}

TEST(Merge, ControlDependenciesSurviveInBothDirections) {
  expect_resolved("merge", with_switch(R"(
    %first = Exp(%x)
    %m = Merge(_, %x) after(%first)
    %last = Neg(%x) after(%m)
    return %m, %last)"),
                  with_switch(R"(
    %first = Exp(%x)
    %m = Identity(%x) after(%first)
    %last = Neg(%x) after(%m)
    return %m, %last)"));
}

TEST(Merge, ADeadControlInputDoesNotKillItsConsumers) {
  expect_resolved("merge", with_switch("%t = Exp(%yes) %y = Merge(_, %x) after(%t) return %y"),
                  with_switch(R"(
    %t = Exp(%yes)
    %trigger = ControlTrigger() after(%t)
    %y = Identity(%x) after(%trigger)
    return %y)"));
  expect_resolved(both, with_switches("%t = Exp(%never) %y = Merge(%x) after(%t) return %y"),
                  with_switch("return %x"));
}

TEST(Merge, TakesItsOwnCopyWithIt) {
  expect_resolved("merge", with_switch("%c = Copy(%x) {for_merge = 1} %y = Merge(_, %c) return %y"),
                  with_switch("return %x"));
  expect_resolved("merge", with_switch("%c = Copy(%x) %y = Merge(_, %c) return %y"),
                  with_switch("%c = Copy(%x) return %c"));
  expect_resolved("merge",
                  with_switch("%c = Copy(%x) {for_merge = 1} %y = Merge(_, %c) return %y, %c"),
                  with_switch("%c = Copy(%x) {for_merge = 1} return %c, %c"));
}

TEST(Merge, WithNoLiveInputKillsUpToTheNextMerge) {
  expect_resolved(both, with_switches(R"(
    %a = Neg(%never)
    %inner = Merge(%a, %never)
    %b = Exp(%inner)
    %y, %slot = Merge(%b, %always)
    return %y, %slot)"),
                  with_switch("%slot = const i32[] [1] return %x, %slot"));
}

TEST(Merge, ADeadOutputIsAnError) {
  const auto error_from = [](const std::string& nodes) {
    return error_of([&] { inspect_text(with_switches(nodes)); });
  };
  EXPECT_THAT(error_from("%m = Merge(%never, %never) %y = Neg(%m) return %y"),
              AllOf(HasSubstr("output \"y\" is dead"), HasSubstr("node \"m\" (Merge)")));
  EXPECT_THAT(error_from("%y = Neg(%never) return %y"),
              AllOf(HasSubstr("output \"y\" is dead"), HasSubstr("node \"never\" (Switch)")));
}

TEST(Merge, ADeadResultOfABranchIsLeftToTheRunTime) {
  expect_matches_reference(R"(
    graph(%x: f32[n]) {
      %size = Size(%x)
      %y = If(%size, %x) graph(%a) { return %a } graph(%a) {
        %true = const bool[] [1]
        %never, %always = Switch(%a, %true)
        return %never
      }
      return %y
    })");
}

TEST(Merge, AnEmptyTensorIsNotDead) {
  const std::string graph = with_switch(R"(
    %zero = const i64[1] [0]
    %empty = Slice(%yes, %zero, %zero)
    %y, %slot = Merge(%no, %empty)
    return %y, %slot)");
  expect_no_rewrite(both, graph);
  const auto outputs = run(Session(write_file("empty.graft", graph), {"default"}),
                           {array<float>({1}, {5}), array<bool>({}, {true})});
  EXPECT_EQ(outputs[0].view().count(), 0);
  EXPECT_EQ(outputs[1].view().item<int32_t>(), 1);
}

TEST(Merge, RemovesALoopWithADeadEnterWhole) {
  for (const char* operands : {"%e = Enter(%never) %k = Enter(%x) {is_constant = 1}",
                               "%e = Enter(%x) %k = Enter(%never) {is_constant = 1}"}) {
    expect_rewrite(both, with_switches(cat(operands, R"(
      %m = Merge(%e, %next)
      %size = Size(%m)
      %more = Less(%size, %size)
      %go = LoopCond(%more)
      %last, %current = Switch(%m, %go)
      %sum = Add(%current, %k)
      %next = NextIteration(%sum)
      %exit = Exit(%last)
      %y = Merge(%exit, %always)
      return %y)")),
                   with_switch("return %x"));
  }
}

TEST(Merge, RemovesDiamondsInLinearTime) {
  std::string nodes = "%v0 = Merge(%never)";
  for (int i = 0; i < 80; ++i)
    nodes += cat(" %a", i, " = Neg(%v", i, ") %b", i, " = Abs(%v", i, ") %v", i + 1, " = Add(%a", i,
                 ", %b", i, ")");
  expect_rewrite(both, with_switches(nodes + "%y = Merge(%v80, %x) return %y"),
                 with_switch("return %x"));
}

TEST(Merge, TakesTheFirstOfSeveralLiveInputs) {
  const auto model = write_file("several.graft", with_switch(R"(
    %twice = Concat(%x, %x) {axis = 0}
    %y, %slot = Merge(%no, %twice, %x)
    return %y, %slot)"));
  const auto outputs =
      run(Session(model, {"default"}), {array<float>({1}, {5}), array<bool>({}, {true})});
  EXPECT_EQ(outputs[0].view().count(), 2);
  EXPECT_EQ(outputs[1].view().item<int32_t>(), 1);
}

TEST(Merge, AFaultOnADeadBranchDoesNoHarm) {
  expect_both_ways(with_switches("%bad = Add(%never, %p) %y = Merge(%bad, %always) return %y"));
}

// Each of these defines %v, which is live only if %p is true, although a pass would like to
// replace it with something that always is.
TEST(DeadValues, SurviveEveryPass) {
  for (
      const char* nodes : {
          "%v = Identity(%k) after(%pivot)",
          "%v = Identity(%k) after(%pivot) %waiter = Neg(%x) after(%v)",
          "%v = Neg(%k) after(%pivot) %waiter = Neg(%x) after(%v)",
          "%free = Exp(%x) %v = Exp(%x) after(%pivot) %waiter = Neg(%free)",
          "%v = CastLike(%x, %yes)",
          "%s = Shape(%yes) %v = Reshape(%x, %s)",
          "%s = Shape(%yes) %v = Expand(%x, %s)",
          "%s = Shape(%yes) {end = 0} %v = ConstantOfShape(%s)",
          "%t = Transpose(%w) after(%pivot) %v = Transpose(%t) %waiter = Neg(%x) after(%t)",
          R"(%c = const bool[] [1]
              %v = If(%c, %x, %yes) graph(%a, %b) { return %a } graph(%a, %b) { return %b })",
          "%v = If(%p, %x, %yes) graph(%a, %b) { return %a } graph(%a, %b) { return %a }",
          R"(%u, %v = While(%yes, %x) {num_carried = 2} graph(%a, %b) { %c = const bool[] [0] return %c }
                graph(%a, %b) { %n = Neg(%a) return %n, %b })",
          "%r = Reshape(%x, %row) %m = MatMul(%r, %w) after(%pivot) %v = Mul(%m, %k)",
          "%r = Reshape(%x, %row) %m = MatMul(%r, %w) %v = Mul(%m, %k) after(%pivot)",
      }) {
    const bool has_waiter = std::string_view(nodes).contains("%waiter");
    expect_both_ways(
        with_switch(cat(R"(
      %pivot = Identity(%yes)
      %k = const f32[] [3]
      %w = const f32[2,2] random
      %row = const i64[2] [1, 2])",
                        nodes, has_waiter ? " %z = Merge(%waiter, %x)" : " %z = Abs(%x)", R"(
      %y, %slot = Merge(%v, %no)
      %shape = Shape(%z)
      return %y, %slot, %shape)")));
  }
}

TEST(DeadValues, DoNotStopRewritesAfterTheirMerge) {
  const std::string merged = "%a = Neg(%no) %m = Merge(%a, %yes)";
  expect_resolved("simplify", with_switch(merged + "%s = Shape(%x) %y = Reshape(%m, %s) return %y"),
                  with_switch(merged + "return %m"));
}

TEST(Prune, ErasesUnusedNodesThatWaitForOthers) {
  expect_rewrite("prune",
                 "graph(%x: f32[n]) { %a = Exp(%x) %b = Neg(%x) after(%a) %c = Abs(%b) return %x }",
                 "graph(%x: f32[n]) { return %x }");
}

}  // namespace
}  // namespace graft::testing
