#include <gmock/gmock.h>

#include <limits>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::string to_int32 = R"({"pass": "cond", "options": {"type": "int32"}})";

// `nodes` define %c, and the graph gives 1 if that is true and 0 if not.
std::string branch(const std::string& inputs, const std::string& nodes = "") {
  return cat("graph(", inputs, ") {\n", nodes, R"(
    %y = If(%c) graph() { %one = const i64[] [1] return %one }
                graph() { %none = const i64[] [0] return %none }
    return %y
  })");
}

std::string not_zero(const std::string& number, const std::string& dtype) {
  return cat("%zero = const ", dtype, "[] [0] %is_zero = Equal(", number,
             ", %zero) %c = Not(%is_zero)");
}

// Checks the run time's answer, and that of the nodes that the pass inserts.
void expect_truth(const std::string& type, const Array& condition, bool expected) {
  const auto model = write_file("truth.graft", branch("%c: " + type));
  for (const std::string& passes : {std::string(), std::string("cond"), to_int32}) {
    const auto outputs = run(Session(model, {pipeline_with(passes)}), {condition});
    EXPECT_EQ(outputs[0].view().item<bool>(), expected) << type << " with " << passes;
  }
}

Array text(const std::string& item) { return array<GraftString>({}, {{item.data(), item.size()}}); }

std::string error_from(const std::string& graph, const std::string& passes = "cond") {
  return error_of([&] { inspect_text(graph, pipeline_with(passes)); });
}

TEST(Cond, LeavesTheCanonicalScalar) {
  expect_no_rewrite("cond", branch("%c: bool[]"));
  expect_no_rewrite(to_int32, branch("%c: i32[]"));
}

TEST(Cond, ComparesANumberInItsOwnType) {
  for (const std::string dtype : {"f32", "f16", "i32", "i64", "u8"})
    expect_rewrite("cond", branch(cat("%c: ", dtype, "[]")),
                   branch(cat("%x: ", dtype, "[]"), not_zero("%x", dtype)));
}

TEST(Cond, CastsOnlyAfterComparing) {
  expect_rewrite(to_int32, branch("%c: bool[]"), branch("%x: bool[]", "%c = Cast(%x) {to = 6}"));
  expect_rewrite(to_int32, branch("%c: f32[]"), branch("%x: f32[]", R"(
    %zero = const f32[] [0]
    %is_zero = Equal(%x, %zero)
    %truth = Not(%is_zero)
    %c = Cast(%truth) {to = 6})"));
}

TEST(Cond, NumbersAreTrueUnlessZero) {
  expect_truth("f32[]", array<float>({}, {0.5F}), true);
  expect_truth("f32[]", array<float>({}, {std::numeric_limits<float>::quiet_NaN()}), true);
  expect_truth("f32[]", array<float>({}, {-0.0F}), false);
  expect_truth("f64[]", array<double>({}, {1e-300}), true);
  expect_truth("i64[]", array<int64_t>({}, {int64_t{1} << 32}), true);
  expect_truth("i64[]", array<int64_t>({}, {0}), false);
}

TEST(Cond, StringsAreTrueUnlessEmpty) {
  expect_rewrite(
      "cond", branch("", R"(%c = const str[] ["0"])"),
      branch("", R"(%s = const str[] ["0"] %n = StringLength(%s))" + not_zero("%n", "i64")));
  expect_truth("str[]", text("0"), true);
  expect_truth("str[]", text(""), false);
}

TEST(Cond, TensorsAreTrueUnlessEmpty) {
  expect_rewrite("cond", branch("%c: f32[n,2]"),
                 branch("%x: f32[n,2]", "%n = Size(%x)" + not_zero("%n", "i64")));
  expect_truth("bool[n]", array<bool>({1}, {false}), true);
  expect_truth("f32[n,2]", array<float>({0, 2}, {}), false);
}

TEST(Cond, AnUnknownRankIsLeftToTheRunTime) {
  expect_rewrite("cond", branch("%c: f32"), branch("%x: f32", "%c = Truth(%x)"), {{"c", {2}}});
  expect_truth("f32", array<float>({}, {0}), false);
  expect_truth("f32", array<float>({1}, {0}), true);
  expect_truth("f32", array<float>({0}, {}), false);
}

TEST(Cond, FoldingAgreesWithTheRunTime) {
  for (const char* constant :
       {"f32[] [0.5]", "f32[] [-0.0]", "f32[] [nan]", "i64[] [4294967296]", "bool[1] [0]",
        "f32[0] []", R"(str[] [""])", R"(str[] ["a"])", "c64[] [0, 1]", "c64[] [0, 0]"}) {
    const std::string graph = branch("", cat("%c = const ", constant));
    for (const std::string& pipeline :
         {pipeline_with(""), pipeline_with("inline-branches"), std::string("default")})
      expect_matches_reference(graph, {}, pipeline);
    EXPECT_TRUE(inspect_text(graph).nodes.empty()) << constant;
  }
}

TEST(Cond, OtherConsumersKeepTheValue) {
  const std::string branches = "graph(%a) { return %a } graph(%a) { %n = Neg(%a) return %n }";
  expect_rewrite("cond", cat("graph(%x: f32[]) { %y = If(%x, %x)", branches, "return %y, %x }"),
                 cat("graph(%x: f32[]) {", not_zero("%x", "f32"), "%y = If(%c, %x)", branches,
                     "return %y, %x }"));
}

TEST(Cond, ConvertsWithinTheConditionOfAWhile) {
  const auto loop = [](const std::string& condition) {
    return cat(R"(graph() {
      %start = const f32[] [1.5]
      %y = While(%start) {num_carried = 1} graph(%a) {)",
               condition, R"(} graph(%a) {
        %half = const f32[] [0.5]
        %less = Sub(%a, %half)
        return %less
      }
      return %y
    })");
  };
  expect_rewrite("cond", loop("return %a"), loop(not_zero("%a", "f32") + "return %c"));
}

TEST(Cond, ErrorsNameTheNode) {
  EXPECT_THAT(error_from(R"(graph(%x: f32[]) {
                %y = If(_, %x) graph(%a) { return %a } graph(%a) { return %a } return %y })"),
              HasSubstr("node \"y\" (If): it has no condition"));
  EXPECT_THAT(error_from("graph(%x: f32[]) { %y = While(%x) {num_carried = 1} return %y }"),
              HasSubstr("node \"y\" (While): it has no condition subgraph"));
  EXPECT_THAT(error_from(R"(graph(%x: f32[]) {
                %y = While(%x) {num_carried = 1} graph(%a) { return %a, %a } graph(%a) { return %a }
                return %y })"),
              HasSubstr("node \"y\" (While): its condition subgraph has 2 results"));
  EXPECT_THAT(error_from(branch("%c: seq<f32>")),
              AllOf(HasSubstr("node \"y\" (If)"), HasSubstr("no truth value")));
  EXPECT_THAT(error_from(branch("%c: bool[]"), R"({"pass": "cond", "options": {"type": "f32"}})"),
              HasSubstr(R"(must be "bool" or "int32")"));
}

TEST(InlineBranches, TakesTheLastBranchOfACaseOutOfRange) {
  const auto choice = [](int index) {
    return cat("graph(%x: f32[n]) { %i = const i32[] [", index, R"(]
      %y = Case(%i, %x) graph(%a) { %r = Neg(%a) return %r } graph(%a) { %r = Abs(%a) return %r }
                        graph(%a) { %r = Exp(%a) return %r }
      return %y })");
  };
  for (const auto& [index, op] :
       {std::pair{0, "Neg"}, {1, "Abs"}, {2, "Exp"}, {3, "Exp"}, {-1, "Exp"}})
    expect_rewrite("inline-branches", choice(index),
                   cat("graph(%x: f32[n]) { %y = ", op, "(%x) return %y }"));
}

}  // namespace
}  // namespace graft::testing
