#include <gmock/gmock.h>

#include "compiler/canonical_text.h"
#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

const char* const there_and_back = R"("reshape-removal", "reshape-recovery")";
const char* const cancelling =
    R"("format-refiner", "assign-layouts", "reshape-removal", "cancel-conversions", "reshape-recovery")";

std::string after_removal(const std::string& graph) {
  return inspect(write_file("removal.graft", graph), {pipeline_with(there_and_back)},
                 "reshape-removal")
      .text;
}

// `before` cannot run as it is, so there are no answers to compare.
void expect_recovery(const std::string& before, const std::string& after) {
  EXPECT_EQ(canonical_text(write_file("before.graft", before), {pipeline_with("reshape-recovery")}),
            canonical_text(write_file("after.graft", after), {pipeline_with("")}));
  EXPECT_NO_THROW(Session::from_bytes(before, {pipeline_with("reshape-recovery")}));
}

std::string recovery_error(const std::string& graph) {
  return error_of([&] { inspect_text(graph, pipeline_with("reshape-recovery")); });
}

TEST(ReshapeRemoval, UsersDeclareTheShapeAndKeepTheirTypes) {
  const std::string text = after_removal(R"(
    graph(%x: f32[2,3], %v: f32[6]) {
      %s = const i64[1] [-1]  %r = Reshape(%x, %s)  %y = Add(%r, %v)
      return %y
    })");
  EXPECT_THAT(text, HasSubstr("%y: f32[6] = Add(%x as [6], %v)"));
  EXPECT_THAT(text, Not(HasSubstr("Reshape")));
}

TEST(ReshapeRemoval, LeavesWhatADeclarationCannotStandFor) {
  const std::string text = after_removal(R"(
    graph(%x: f32[2,3], %v: f32[n,3], %s: i64[2]) {
      %dynamic = Flatten(%v) {axis = 0}  %a = Neg(%dynamic)
      %computed = Reshape(%x, %s)  %b = Neg(%computed)
      %waiting = Flatten(%x) {axis = 0} after(%a)  %c = Neg(%waiting)
      %result = Flatten(%x) {axis = 2}
      %d = Fused(%x) on "generic" graph(%a) { %f = Flatten(%a) {axis = 0}  %n = Neg(%f)  return %n }
      return %a, %b, %c, %result, %d
    })");
  EXPECT_THAT(text, Not(HasSubstr(" as ")));
  EXPECT_THAT(text, HasSubstr("= Flatten(%x) {axis = 2}"));
}

TEST(ReshapeRemoval, ChainsCollapse) {
  expect_rewrite(there_and_back, R"(
    graph(%x: f32[2,1,3]) {
      %one = const i64[1] [1]
      %a = Squeeze(%x, %one)  %b = Unsqueeze(%a, %one)  %y = Neg(%b)  %z = Flatten(%a) {axis = 0}
      return %y, %z
    })",
                 R"(
    graph(%x: f32[2,1,3]) {
      %s = const i64[2] [1, 6]  %y = Neg(%x)  %z = Reshape(%x, %s)
      return %y, %z
    })");
}

TEST(ReshapeRemoval, CastsOnEitherSideCancel) {
  expect_rewrite(cancelling, R"(
    graph(%x: f32[2,3]) {
      %a = Cast(%x) {to = 11}  %b = Flatten(%a) {axis = 0}  %c = Cast(%b) {to = 1}  %y = Neg(%c)
      return %y
    })",
                 R"(
    graph(%x: f32[2,3]) { %s = const i64[2] [1, 6]  %c = Reshape(%x, %s)  %y = Neg(%c)  return %y })");
}

TEST(ReshapeRemoval, AResultKeepsItsShapeWhenCastsCancel) {
  const char* graph = R"(
    graph(%x: f32[2,3]) {
      %a = Cast(%x) {to = 11}  %b = Flatten(%a) {axis = 0}  %c = Cast(%b) {to = 1}
      return %c
    })";
  EXPECT_THAT(inspect_text(graph).text, Not(HasSubstr("Cast")));
  expect_matches_reference(graph);
}

TEST(ReshapeRemoval, ThePipelineMustRecoverBeforeInferringOrRunning) {
  for (const char* passes :
       {R"("reshape-removal")", R"("reshape-removal", "infer-shapes", "reshape-recovery")"})
    EXPECT_THAT(error_of([&] { inspect_text("graph() { return }", pipeline_with(passes)); }),
                HasSubstr(R"(needs "edges-agree", which "reshape-removal" destroys)"));
}

TEST(ReshapeRecovery, EqualOrCompatibleEndsNeedNothing) {
  for (const auto& [given, expected] :
       {std::pair{"[2,3]", "[2,3]"}, {"[n,3]", "[2,3]"}, {"[2,3]", "[?,3]"}, {"", "[6]"}})
    expect_recovery(cat("graph(%x: f32", given, ") { %y = Neg(%x as ", expected, ")  return %y }"),
                    cat("graph(%x: f32", given, ") { %y = Neg(%x)  return %y }"));
}

TEST(ReshapeRecovery, ConsumersThatWantOneShapeShareAReshape) {
  expect_recovery(R"(
    graph(%x: f32[2,3]) {
      %a = Neg(%x as [6])  %b = Abs(%x as [6])  %c = Neg(%x as [3,2])
      return %a, %b, %c
    })",
                  R"(
    graph(%x: f32[2,3]) {
      %s = const i64[1] [6]     %r = Reshape(%x, %s)  %a = Neg(%r)  %b = Abs(%r)
      %t = const i64[2] [3, 2]  %q = Reshape(%x, %t)  %c = Neg(%q)
      return %a, %b, %c
    })");
}

TEST(ReshapeRecovery, AScalarIsNotAListOfOne) {
  expect_recovery("graph(%x: f32[1]) { %y = Neg(%x as [])  return %y }", R"(
    graph(%x: f32[1]) { %s = const i64[0] []  %r = Reshape(%x, %s)  %y = Neg(%r)  return %y })");
}

TEST(ReshapeRecovery, AZeroIsASizeAndCopiesNothing) {
  expect_recovery("graph(%x: f32[2,0]) { %y = Neg(%x as [0,5])  return %y }", R"(
    graph(%x: f32[2,0]) {
      %s = const i64[2] [0, 5]  %r = Reshape(%x, %s) {allowzero = 1}  %y = Neg(%r)
      return %y
    })");
}

TEST(ReshapeRecovery, VisitsSubgraphs) {
  const auto branching = [](const char* body) {
    return cat("graph(%c: bool[], %x: f32[2,3]) { %y = If(%c, %x) graph(%a) { ", body,
               " return %n } graph(%a) { return %a }  return %y }");
  };
  expect_recovery(branching("%n = Neg(%a as [6])"),
                  branching("%s = const i64[1] [6]  %r = Reshape(%a, %s)  %n = Neg(%r)"));
}

TEST(ReshapeRecovery, AnOutputTakesItsProducersDynamicShape) {
  const Session session =
      Session::from_bytes("graph(%x: f32[n,3]) { %y = Identity(%x as [2,3])  return %y }",
                          {pipeline_with("reshape-recovery")});
  EXPECT_EQ(session.outputs()[0].shape->at(0).name, "n");
  EXPECT_EQ(run(session, random_inputs(session, {{"x", {5, 3}}}))[0].view().shape(), Sizes({5, 3}));
}

TEST(ReshapeRecovery, ContradictionsAreErrors) {
  EXPECT_THAT(
      recovery_error("graph(%x: f32[n,3]) { %a = Abs(%x)  %b = Neg(%a as [?,4])  return %b }"),
      HasSubstr(R"(node "b" (Neg) expects float32[?,4], as the model declared, )"
                R"(but node "a" (Abs) gives float32[n,3])"));
  EXPECT_THAT(recovery_error("graph(%x: f32[n,3]) { %b = Neg(%x as [6])  return %b }"),
              HasSubstr(R"(but "x" gives float32[n,3])"));
  EXPECT_THAT(recovery_error("graph(%x: f32[2,3]) { %b = Neg(%x as [7])  return %b }"),
              HasSubstr("expects float32[7]"));
}

TEST(ReshapeRecovery, WithoutItADeclaredShapeDoesNotRun) {
  EXPECT_THAT(error_of([] {
                Session::from_bytes("graph(%x: f32[2,3]) { %b = Neg(%x as [6])  return %b }",
                                    {"reference"});
              }),
              HasSubstr("expects float32[6]"));
}

TEST(ReshapeRecovery, NamesAreUniqueAndTheSameEachTime) {
  const char* graph = R"(
    graph(%0: f32[2,3]) { %1 = Neg(%0 as [6])  %2 = Neg(%0 as [3,2])  return %1, %2 })";
  const Inspection first = inspect_text(graph, pipeline_with("reshape-recovery"));
  EXPECT_EQ(inspect_text(graph, pipeline_with("reshape-recovery")).text, first.text);
  EXPECT_EQ(inspect_text(first.text, "reference").text, first.text);
  std::set<std::string> names;
  for (const NodeReport& node : first.nodes) names.insert(node.name);
  EXPECT_EQ(names.size(), 4);
}

TEST(ReshapeRule, ASymbolicSizeThatTurnsOutZeroCopiesTheInputs) {
  const char* graph = R"(
    graph(%x: f32[n,4], %like: f32[k]) {
      %k = Shape(%like)  %four = const i64[1] [4]  %target = Concat(%k, %four) {axis = 0}
      %y = Reshape(%x, %target)  %shape = Shape(%y)
      return %shape
    })";
  expect_matches_reference(graph, {{"x", {3, 4}}, {"like", {0}}});
}

}  // namespace
}  // namespace graft::testing
