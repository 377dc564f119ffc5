// Symbolic dimensions, the text form and the verifier.
#include <gmock/gmock.h>

#include <random>

#include "ir/text.h"
#include "properties/random_graph.h"
#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::HasSubstr;

TEST(Dims, EqualExpressionsAreTheSame) {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  EXPECT_TRUE(same((a + b) * (a - b), a * a - b * b));
  EXPECT_TRUE((a + 2 - a).is(2));
  EXPECT_TRUE(same(floor_div(a * b * 6, b * 2), a * 3));
  EXPECT_TRUE(same(ceil_div(ceil_div(a, 2), 4), ceil_div(a, 8)));
  EXPECT_TRUE(same(min(a, b), min(b, a)));
  EXPECT_TRUE(same(max(a + 1, 1), a + 1));
}

TEST(Dims, WhatIsNotProvedIsNeitherSameNorDifferent) {
  const Dim a = Dim::symbol("a");
  for (const Dim other : {Dim::symbol("b"), floor_div(a, 2) * 2, min(a, 5), Dim(3), Dim::unknown()})
    EXPECT_FALSE(same(a, other) || differ(a, other)) << to_string(other);
  EXPECT_FALSE(same(Dim::unknown(), Dim::unknown()));
}

TEST(Dims, OverflowIsAnErrorOrUnknown) {
  EXPECT_THAT(error_of([] { return Dim(INT64_MAX) + 1; }), HasSubstr("overflows"));
  EXPECT_TRUE((Dim::symbol("a") * INT64_MAX * 2).is_unknown());
}

TEST(Dims, SimplifyingKeepsEveryValue) {
  using Sample = std::array<Dim, 4>;  // The expression, then its values at three points.
  const std::array<Dim (*)(Dim, Dim), 6> operations{[](Dim x, Dim y) { return x + y; },
                                                    [](Dim x, Dim y) { return x - y; },
                                                    [](Dim x, Dim y) { return x * y; },
                                                    floor_div,
                                                    min,
                                                    max};
  std::mt19937 bits(1);
  std::map<GraftDim, Sample> seen;
  for (int round = 0; round < 2000; ++round) {
    std::vector<Sample> pool{{Dim::symbol("a"), 0, 7, 12},
                             {Dim::symbol("b"), 5, 1, 12},
                             {1, 1, 1, 1},
                             {2, 2, 2, 2},
                             {-3, -3, -3, -3}};
    for (int step = 0; step < 4; ++step) {
      const Sample x = step == 0 ? pool[bits() % 2] : pool.back();
      const Sample y = pool[bits() % pool.size()];
      const auto operation = operations[bits() % operations.size()];
      if (std::ranges::any_of(y, [](Dim dim) { return dim.is(0); }) && operation == operations[3])
        continue;
      Sample& z = pool.emplace_back();
      std::ranges::transform(x, y, z.begin(), operation);
      if (z[0].is_unknown()) break;
      const Sample& first = seen.try_emplace(z[0].raw(), z).first->second;
      const auto [low, high] = z[0].range();
      for (size_t i = 1; i < z.size(); ++i)
        ASSERT_TRUE(same(z[i], first[i]) && low <= z[i].value() && z[i].value() <= high)
            << to_string(z[0]) << " from " << to_string(x[0]) << " and " << to_string(y[0]);
    }
  }
}

std::string printed(const std::string& graph) { return inspect_text(graph, "reference").text; }

TEST(TextForm, PrintsWhatItParsed) {
  const std::string text = R"(graph(%x: f32[n,"a b"]{NC}, %"odd name": bool[], %any: seq<i64>) {
  %c = const f32[3] [0.1, -inf, 1e-30]
  %s = const str[2] ["a\"b", "\n"]
  %p: f32[2*n+1,?7], %q: ? = acme.Op(%x as [?,2], _, %c, %s) {f = 1.0, i = [1, -2], t = "x"}
  %r: f32[n,"a b"]{_, _, npu} = Neg(%x) after(%p) on "generic"
  %y: f32[n,"a b"] = If(%"odd name", %r) graph(%a: f32[n,"a b"]) {
    return %a
  } graph(%a: f32[n,"a b"]) {
    %b: f32[n,"a b"] = Abs(%a)
    return %b
  }
  return %y, %p as "other"
}
)";
  EXPECT_EQ(printed(text), text);
}

TEST(TextForm, RandomGraphsRoundTrip) {
  int parsed = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    const std::string once = printed(RandomGraph(seed).text());
    if (once.contains("...")) continue;  // A long constant was left out.
    ASSERT_EQ(printed(once), once);
    ++parsed;
  }
  EXPECT_GT(parsed, 20);
}

TEST(TextForm, ErrorsGiveTheLine) {
  const std::pair<std::string, const char*> cases[] = {
      {"%y = Neg(%z)", "%z is not defined"},
      {"%x = Neg(%x)", "%x is defined twice"},
      {"%y = Neg(%x", "expected \")\""},
      {"%y: f32[3] = Neg(%x)", "is written as float32[3] but is float32[2]"},
      {"%y = const f33[1] [1]", "no element type \"f33\""},
      {"%y = const f32[2] [1]", "has 1 elements"},
      {"%y = const i8[1] [300]", "not a number"},
      {"%y = const f32[n] [1]", "fixed shape"},
      {"%y = Neg(%x as [-1])", "negative size"},
      {"%y = Neg(%x as [div(1,0)])", "divided by zero"},
      {"%y = If(%x) graph() { return %x }", "%x is not defined in this graph"}};
  for (const auto& [statement, reason] : cases) {
    const std::string graph = "graph(%x: f32[2]) {\n" + statement + " return %x }";
    EXPECT_THAT(error_of([&] { printed(graph); }),
                ::testing::AllOf(HasSubstr("line 2: "), HasSubstr(reason)));
  }
}

TEST(TextForm, EveryTruncationIsAnError) {
  const std::string text = R"(graph(%x: f32[2*n]{C}) { %c = const f32[1] [1.5]
    %y = Op(%x as [n], %c) {a = "b"} on "e" graph(%a) { return %a } return %y as "z" })";
  for (size_t size = 0; size < text.size(); ++size) {
    ir::Model model({}, {});
    EXPECT_THROW(ir::parse_text(*model.root, text.substr(0, size)), Error) << size;
  }
}

class Verifier : public ::testing::Test {
 protected:
  Verifier() {
    ir::parse_text(*model_.root, R"(
      graph(%x: f32[2]) { %a = A(%x)  %b = B(%a) graph() { %c = C()  return %c }  return %b })");
    model_.verify();
  }

  ir::Node& node(size_t index) const { return *model_.root->nodes[index]; }
  std::string complaint() const {
    return error_of([&] { model_.verify(); });
  }

 private:
  ir::Model model_{{}, {}};
};

TEST_F(Verifier, FindsAUseOfAnErasedNode) {
  node(0).is_erased = true;
  EXPECT_EQ(complaint(), R"(node "b" (B) reads a value that is not in its graph)");
}

TEST_F(Verifier, FindsAValueOfAnotherGraph) {
  node(1).inputs.values[0] = node(1).subgraphs[0]->results.values[0];
  EXPECT_THAT(complaint(), HasSubstr("not in its graph"));
}

TEST_F(Verifier, FindsAControlInputOfAnotherGraph) {
  node(1).control_inputs = node(1).subgraphs[0]->nodes;
  EXPECT_THAT(complaint(), HasSubstr("waits for a node that is not in its graph"));
}

}  // namespace
}  // namespace graft::testing
