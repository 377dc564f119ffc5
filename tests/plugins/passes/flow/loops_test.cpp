// structure-loops, and the While that it makes.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// The nodes of one variable, around those that define %NAME.new from %NAME.now.
std::string variable(const std::string& name, const std::string& initial,
                     const std::string& frame) {
  const std::string v = '%' + name;
  return cat(v, ".enter = Enter(", initial, ") {frame_name = \"", frame, "\"}\n", v, " = Merge(", v,
             ".enter, ", v, ".next)\n");
}
std::string fork(const std::string& name, const std::string& go) {
  return cat('%', name, ".last, %", name, ".now = Switch(%", name, ", ", go, ")\n");
}
std::string finish(const std::string& name) {
  const std::string v = '%' + name;
  return cat(v, ".next = NextIteration(", v, ".new)\n", v, ".exit = Exit(", v, ".last)\n");
}

// for (NAME.i = 0, NAME = initial; NAME.i < limit; ++NAME.i) body, as TensorFlow writes it.
std::string counted_loop(const std::string& name, const std::string& initial,
                         const std::string& limit, const std::string& body) {
  const std::string v = '%' + name;
  const std::string i = name + ".i";
  return cat(v, ".zero = const i64[] [0] ", v, ".one = const i64[] [1]\n",
             variable(i, v + ".zero", name), variable(name, initial, name), v, ".limit = Enter(",
             limit, ") {frame_name = \"", name, "\", is_constant = 1}\n", v, ".more = Less(%", i,
             ", ", v, ".limit) ", v, ".go = LoopCond(", v, ".more)\n", fork(i, v + ".go"),
             fork(name, v + ".go"), v, ".pivot = Identity(%", i, ".now) ", v, ".step = Identity(",
             v, ".one) after(", v, ".pivot)\n", '%', i, ".new = Add(", v, ".pivot, ", v, ".step)\n",
             body, "\n", finish(i), finish(name));
}

// Runs a graph of %x and %n under both pipelines, for n from 0 up.
void expect_results(const std::string& nodes, const std::vector<float>& expected) {
  const auto model = write_file("loop.graft", cat("graph(%x: f32[], %n: i64[]) {\n", nodes, "}"));
  for (const char* pipeline : {"reference", "default"}) {
    const Session session(model, {pipeline});
    for (int64_t n = 0; n < std::ssize(expected); ++n) {
      const auto outputs = run(session, {array<float>({}, {1}), array<int64_t>({}, {n})});
      EXPECT_EQ(outputs[0].view().item<float>(), expected[n]) << pipeline << " with n = " << n;
    }
  }
}

std::string error_from(const std::string& nodes, const std::string& pipeline = "default") {
  const auto model = write_file("bad.graft", cat("graph(%x: f32[], %p: bool[]) {", nodes, "}"));
  return error_of([&] { Session(model, {pipeline}); });
}

const std::string doubling = "%a.new = Add(%a.now, %a.now)";

TEST(StructureLoops, MakesAWhile) {
  expect_rewrite(R"("structure-loops", "switch-elimination", "simplify")",
                 cat("graph(%x: f32[2]) { %n = const i64[] [3]",
                     counted_loop("a", "%x", "%n", doubling), "return %a.exit }"),
                 R"(
    graph(%x: f32[2]) {
      %zero = const i64[] [0]
      %n = const i64[] [3]
      %count, %y = While(%zero, %x, %n) {num_carried = 2} graph(%i, %a, %limit) {
        %more = Less(%i, %limit)
        return %more
      } graph(%i, %a, %limit) {
        %one = const i64[] [1]
        %j = Add(%i, %one)
        %b = Add(%a, %a)
        return %j, %b
      }
      return %y
    })");
}

TEST(StructureLoops, LeavesConditionals) {
  expect_no_rewrite("structure-loops", R"(
    graph(%x: f32[2], %p: bool[]) { %no, %yes = Switch(%x, %p) %y = Merge(%no, %yes) return %y })");
}

TEST(StructureLoops, BackEdgesRoundTripThroughText) {
  const std::string graph = cat("graph(%x: f32[], %n: i64[]) {",
                                counted_loop("a", "%x", "%n", doubling), "return %a.exit }");
  const std::string printed = inspect_text(graph, pipeline_with("")).text;
  EXPECT_THAT(printed, HasSubstr("Merge(%a.enter, %a.next)"));
  EXPECT_EQ(inspect_text(printed, pipeline_with("")).text, printed);
}

TEST(StructureLoops, RunsLoopsInSequence) {
  expect_results(counted_loop("a", "%x", "%n", doubling) +
                     counted_loop("b", "%a.exit", "%a.i.exit", "%b.new = Neg(%b.now)") +
                     "%y = Identity(%b.exit) after(%a.exit) return %y",
                 {1, -2, 4, -8});
}

TEST(StructureLoops, RunsNestedLoops) {
  const std::string inner = counted_loop("a", "%b.now", "%b.pivot", doubling);
  expect_results(
      counted_loop("b", "%x", "%n", inner + "%b.new = Identity(%a.exit)") + "return %b.exit",
      {1, 1, 2, 8, 64});
}

TEST(StructureLoops, RunsALoopWithinAConditionalWithinALoop) {
  const std::string body =
      cat(R"(
    %two = const i64[] [2]
    %rest = Mod(%b.pivot, %two)
    %is_odd = Cast(%rest) {to = 9}
    %even, %odd = Switch(%b.now, %is_odd)
    %on_even = Identity(%even)
    %ten = const f32[] [10]
    %gated = Identity(%ten) after(%on_even)
    %sum = Add(%b.now, %gated))",
          counted_loop("a", "%odd", "%b.pivot", doubling), "%b.new = Merge(%sum, %a.exit)");
  expect_results(counted_loop("b", "%x", "%n", body) + "return %b.exit", {1, 11, 22, 32, 256});
}

TEST(StructureLoops, ADeadInvariantMakesTheLoopDead) {
  expect_results(
      cat("%p = Cast(%n) {to = 9} %none, %some = Switch(%n, %p) %no, %yes = Switch(%x, %p)",
          counted_loop("a", "%x", "%some", doubling),
          "%other = Neg(%no) %y = Merge(%a.exit, %other) return %y"),
      {-1, 2, 4});
}

TEST(StructureLoops, AVariableMayChangeItsShape) {
  expect_results(cat("%axes = const i64[1] [0] %list = Unsqueeze(%x, %axes)",
                     counted_loop("a", "%list", "%n", "%a.new = Concat(%a.now, %a.now) {axis = 0}"),
                     "%size = Size(%a.exit) %y = Cast(%size) {to = 1} return %y"),
                 {1, 2, 4, 8});
}

TEST(StructureLoops, ErrorsNameTheNodes) {
  const std::string start =
      cat(variable("a", "%x", "f"), R"(%c = Enter(%p) {frame_name = "f", is_constant = 1})",
          "%go = LoopCond(%c)", fork("a", "%go"), "%a.new = Neg(%a.now)");
  EXPECT_THAT(error_from(start + "%a.next = NextIteration(%a.new) return %a.last"),
              HasSubstr(R"(the loop "f" that node "a.enter" (Enter) starts: it has no Exit)"));
  EXPECT_THAT(error_from(start + finish("a") + "return %a.new"),
              HasSubstr("node \"a.new\" (Neg) leaves it without an Exit"));
  EXPECT_THAT(error_from(start + finish("a") + "%e = Exit(%a.new) return %e"),
              HasSubstr("node \"e\" (Exit) must read output 0 of a Switch"));
  EXPECT_THAT(error_from(start + finish("a") + "%again = LoopCond(%c) return %a.exit"),
              AllOf(HasSubstr("two conditions"), HasSubstr("\"go\""), HasSubstr("\"again\"")));
  EXPECT_THAT(error_from(start + finish("a") + "%z = Neg(%a.enter) return %a.exit"),
              HasSubstr(R"(node "z" (Neg) reads node "a.enter" (Enter))"));
  EXPECT_THAT(error_from("%m = Merge(%x, %next) %next = NextIteration(%m) return %m"),
              HasSubstr("node \"next\" (NextIteration) is outside any loop"));
  EXPECT_THAT(error_from("%m = Merge(%x, %later) %later = Neg(%m) return %m"),
              HasSubstr("node \"m\" (Merge) reads %later before it is defined"));
  EXPECT_THAT(error_from(start + finish("a") + "return %a.exit", pipeline_with("")),
              HasSubstr("Add \"structure-loops\""));
}

TEST(While, BindsWhatItCarriesUnchanged) {
  expect_rewrite(R"("prune", "constant-fold", "prune")", R"(
    graph(%unread: f32[2]) {
      %start = const f32[] [3]
      %step = const f32[] [1]
      %s, %y = While(%step, %start, %unread) {num_carried = 2} graph(%k, %a, %u) { return %a }
      graph(%k, %a, %u) { %b = Sub(%a, %k) return %k, %b }
      return %y, %s
    })",
                 R"(
    graph(%unread: f32[2]) {
      %start = const f32[] [3]
      %step = const f32[] [1]
      %y = While(%start) {num_carried = 1} graph(%a) { return %a }
      graph(%a) { %k = const f32[] [1] %b = Sub(%a, %k) return %b }
      return %y, %step
    })");
}

TEST(Case, ChoosesAtRunTimeAndLosesUnreadOperands) {
  const std::string nodes = R"(
    %y, %unused = Case(%n, %x, %n) graph(%a, %b) { return %a, %a }
                                   graph(%a, %b) { %r = Neg(%a) return %r, %a }
                                   graph(%a, %b) { %r = Add(%a, %a) return %r, %a }
    return %y)";
  expect_results(nodes, {1, -1, 2, 2});
  EXPECT_THAT(inspect_text(cat("graph(%x: f32[], %n: i64[]) {", nodes, "}")).text,
              HasSubstr("%y: f32[] = Case(%n, %x) "));
}

}  // namespace
}  // namespace graft::testing
