// What the host makes of a vendor's passes; acme.cpp has them.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;

const char* const chain = R"(
  graph(%x: f32[2,3]) { %a = Abs(%x)  %b = Neg(%a)  %c = Relu(%b)  return %c })";

Inspection after(const std::string& passes, const std::string& graph = chain) {
  return inspect(write_file("model.graft", graph), {pipeline_with(passes), {ACME_FOLDER}});
}

std::string error_after(const std::string& passes, const std::string& graph = chain) {
  return error_of([&] { after(passes, graph); });
}

TEST(Rewrites, ADiscardedOneLeavesNoTrace) {
  const Inspection inspection = after("acme.hesitate");
  EXPECT_EQ(inspection.text, after("").text);
  EXPECT_TRUE(inspection.passes[0].rewrites.empty());
  EXPECT_EQ(after(R"({"repeat": ["acme.hesitate"]}, "prune")").text, inspection.text);
}

TEST(Rewrites, ANewNodeStandsForThoseThatItReplaces) {
  const Inspection inspection = after("acme.rebuild");
  EXPECT_THAT(inspection.nodes[1].from, ElementsAre("b"));
  EXPECT_EQ(inspection.passes[0].rewrites.at("Neg"), 1);
}

TEST(Rewrites, OneThatWouldLoseAControlDependencyIsDiscarded) {
  const char* graph = "graph(%x: f32[2]) { %a = Abs(%x)  %b = Neg(%x) after(%a)  return %b }";
  EXPECT_EQ(after("acme.rebuild", graph).text, after("", graph).text);
}

TEST(Rewrites, ARepeatThatNeverSettlesNamesItsPasses) {
  EXPECT_THAT(error_after(R"({"repeat": ["acme.rebuild", "prune"]})"),
              HasSubstr("the repeat of acme.rebuild, prune has not settled"));
}

TEST(Rewrites, RulesThatNeverSettleAreNamed) {
  EXPECT_THAT(error_after("acme.spin"), AllOf(HasSubstr("acme.spin"), HasSubstr("never settle")));
}

TEST(Rewrites, BadEditsNameThePass) {
  EXPECT_EQ(error_after("acme.cycle"), R"(pass "acme.cycle": node "b" (Neg) depends on itself)");
  EXPECT_THAT(error_after("acme.shrink"), HasSubstr(R"(pass "acme.shrink": it replaces "b")"));
  EXPECT_THAT(error_after("acme.stray"), HasSubstr("only within a rewrite"));
}

TEST(DeclaredShapes, APassAsksForOneWithoutBuildingNodes) {
  const std::string text = after(R"("acme.ask", "reshape-recovery")").text;
  EXPECT_THAT(text, AllOf(HasSubstr("Reshape(%a"), HasSubstr("%c: f32[6] = Relu")));
}

TEST(DeclaredShapes, AnotherElementCountNamesBothNodesAndThePass) {
  EXPECT_EQ(error_after(R"("acme.ask", "reshape-recovery")",
                        "graph(%x: f32[5]) { %a = Abs(%x)  %b = Neg(%a)  return %b }"),
            R"(pass "reshape-recovery": input 0 of node "b" (Neg) expects float32[6], )"
            R"(as pass "acme.ask" declared, but node "a" (Abs) gives float32[5])");
}

TEST(DeclaredShapes, AnotherElementTypeNamesBothNodesAndThePass) {
  EXPECT_THAT(error_after(R"("acme.ask", "acme.skip", "reshape-recovery")", R"(
                graph(%x: i32[6]) { %a = Abs(%x)  %f = Cast(%a) {to = 1}  %b = Neg(%f)  return %b })"),
              HasSubstr(R"(node "b" (Neg) expects float32[6], as pass "acme.ask" declared, )"
                        R"(but node "a" (Abs) gives int32[6])"));
}

TEST(Replace, SwapsInAnotherFormatRefiner) {
  const SessionOptions options{write_file("swap.json", R"({
    "extends": "default", "replace": {"format-refiner": "acme.format-refiner"}})"),
                               {ACME_FOLDER}};
  const char* graph = R"(
    graph(%x: f32[1,3,h,w], %other: f32[1,2,3,4]) {
      %w = const f32[4,3,1,1] random
      %y = Conv(%x, %w)
      return %y, %other
    })";
  const Inspection inspection = inspect(write_file("conv.graft", graph), options);
  EXPECT_THAT(inspection.passes, Contains(Field(&PassReport::name, "acme.format-refiner")));
  EXPECT_THAT(inspection.passes, Not(Contains(Field(&PassReport::name, "format-refiner"))));
  EXPECT_THAT(inspection.text, HasSubstr("%other: f32[1,2,3,4]{NCHW}"));

  const Session reference = Session::from_bytes(graph, {"reference"});
  const std::vector<Array> inputs = random_inputs(reference);
  expect_close(run(Session::from_bytes(graph, options), inputs)[0].view(),
               run(reference, inputs)[0].view());
}

}  // namespace
}  // namespace graft::testing
