// assign-layouts, cancel-conversions and fuse-groups, against what the simd executor asks for.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

constexpr const char* assign = R"("format-refiner", "assign-layouts")";
constexpr const char* cancel = R"("format-refiner", "assign-layouts", "cancel-conversions")";
constexpr const char* fuse = R"("format-refiner", "fuse-groups", "assign-layouts")";

std::string on_simd(const std::string& passes) {
  return pipeline_with(passes, R"("simd", "generic", "control")");
}

// `nodes` may use an image %x and a trip count %n and, in subgraphs too, the weights %w.
std::string on_image(const std::string& nodes) {
  std::string text = cat("graph(%x: f32[2,8,h,w]) { %n = const i64[] [3] ", nodes, "}");
  for (size_t at = text.find("graph("); at != std::string::npos; at = text.find("graph(", at + 1))
    text.insert(text.find('{', at) + 1, " %w = const f32[8,8,1,1] random ");
  return text;
}

// Checks the results, and gives how many subgraphs deep each conversion that ran was.
std::vector<size_t> conversions_run(const std::string& graph, const std::string& passes = assign) {
  expect_matches_reference(graph, {}, on_simd(passes));
  const Session session(write_file("layouts.graft", graph), {on_simd(passes)});
  std::vector<TraceEvent> trace;
  run(session, random_inputs(session), {.trace = &trace});
  std::vector<size_t> depths;
  for (const TraceEvent& event : trace)
    if (event.kind == TraceEvent::Kind::kernel && event.node->op == "ConvertLayout")
      depths.push_back(event.depth);
  return depths;
}

size_t count_of(const std::string& op, const std::string& graph, const std::string& passes) {
  const std::vector<NodeReport> nodes = inspect_text(graph, on_simd(passes)).nodes;
  return std::count_if(nodes.begin(), nodes.end(), [&](const auto& node) { return node.op == op; });
}

TEST(AssignLayouts, ConvertsOnlyAtTheEndsOfAChain) {
  EXPECT_THAT(conversions_run(on_image(R"(
    %a = Conv(%x, %w)
    %b = Relu(%a)
    %y = Conv(%b, %w)
    return %y)")),
              ElementsAre(0, 0));
}

TEST(AssignLayouts, SharesAConversionBetweenUsers) {
  EXPECT_THAT(conversions_run(on_image(R"(
    %a = Conv(%x, %w)
    %b = Conv(%x, %w)
    %sum = Add(%a, %b)
    %y = Flatten(%sum)
    return %y, %sum)")),
              ElementsAre(0, 0));
}

TEST(AssignLayouts, ASecondRunChangesNothing) {
  const std::string graph = on_image(R"(
    %y = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) { %b = Conv(%a, %w) return %go, %b }
    return %y)");
  const Inspection twice = inspect_text(graph, on_simd(cat(assign, R"(, "assign-layouts")")));
  EXPECT_TRUE(twice.passes.back().rewrites.empty());
  EXPECT_EQ(twice.text, inspect_text(graph, on_simd(assign)).text);
}

TEST(AssignLayouts, ConvertsACarriedValueAndAnInvariantOutsideTheLoop) {
  EXPECT_THAT(conversions_run(on_image(R"(
    %z = Neg(%x)
    %y = Loop(%n, _, %x, %z) {num_carried = 1} graph(%i, %go, %a, %invariant) {
      %b = Conv(%a, %w)
      %c = Conv(%invariant, %w)
      %d = Add(%b, %c)
      return %go, %d
    }
    return %y)")),
              ElementsAre(0, 0, 0));
}

TEST(AssignLayouts, ALoopWithNoTripsKeepsTheLayout) {
  EXPECT_THAT(conversions_run(on_image(R"(
    %zero = const i64[] [0]
    %y = Loop(%zero, _, %x) {num_carried = 1} graph(%i, %go, %a) {
      %b = Conv(%a, %w)
      return %go, %b
    }
    return %y)")),
              ElementsAre(0, 0));
}

TEST(AssignLayouts, KeepsScannedPortsPlain) {
  EXPECT_THAT(conversions_run(R"(
    graph(%x: f32[2,8,h,w], %steps: f32[2,2,8,h,w]) {
      %y, %all = Scan(%x, %steps) {num_states = 1} graph(%a, %step) {
        %w = const f32[8,8,1,1] random
        %b = Conv(%a, %w)
        %c = Conv(%step, %w)
        %d = Add(%b, %c)
        return %d, %d
      }
      return %y, %all
    })"),
              UnorderedElementsAre(0, 0, 1, 1, 1, 1));
}

TEST(AssignLayouts, CarriesALayoutThroughEitherBranchFlattenedOrNot) {
  for (const char* truth : {"0", "1"}) {
    const std::string graph = on_image(cat("%c = const bool[] [", truth, R"(]
      %a = Conv(%x, %w)
      %b = If(%c, %a) graph(%p) { %q = Conv(%p, %w) return %q } graph(%p) { return %p }
      %y = Conv(%b, %w)
      return %y)"));
    EXPECT_THAT(conversions_run(graph), ElementsAre(0, 0));
    EXPECT_THAT(conversions_run(graph, cat(assign, R"(, "flatten-branches")")), ElementsAre(0, 0));
  }
}

TEST(AssignLayouts, KeepsResultsOfDifferentRankPlain) {
  EXPECT_THAT(conversions_run(on_image(R"(
    %c = const bool[] [1]
    %y = If(%c, %x) graph(%p) { %q = Conv(%p, %w) return %q }
                    graph(%p) { %q = Flatten(%p) return %q }
    return %y)")),
              ElementsAre(1, 1));
}

TEST(AssignLayouts, StaysRightWhereAnchorsDisagree) {
  expect_matches_reference(R"(
    graph(%x: f32[2,8,5,7]{NHWC}) {
      %w = const f32[8,8,1,1] random
      %a: {NHWC} = Conv(%x, %w)
      %b = Add(%a, %x)
      %y = Conv(%b, %w)
      return %y, %b
    })",
                           {}, on_simd(cancel));
}

TEST(CancelConversions, RemovesAnInversePair) {
  const std::string graph = on_image(R"(
    %a = ConvertLayout(%x) {format = "NCHW", to = "channels-last"}
    %b = ConvertLayout(%a) {format = "NCHW", from = "channels-last"}
    %y = Neg(%b)
    return %y)");
  EXPECT_EQ(count_of("ConvertLayout", graph, assign), 2);
  EXPECT_EQ(count_of("ConvertLayout", graph, cancel), 0);
}

TEST(CancelConversions, SharesEqualOnes) {
  const std::string graph = on_image(R"(
    %a = ConvertLayout(%x) {format = "NCHW", to = "channels-last"}
    %b = ConvertLayout(%x) {format = "NCHW", to = "channels-last"}
    %p = Conv(%a, %w)
    %q = Conv(%b, %w)
    %y = Add(%p, %q)
    return %y)");
  EXPECT_EQ(count_of("ConvertLayout", graph, assign), 3);
  EXPECT_EQ(count_of("ConvertLayout", graph, cancel), 2);
}

TEST(CancelConversions, ConvertsAConstantOnce) {
  const std::string graph = on_image(R"(
    %image = const f32[2,8,3,5] random
    %y = Loop(%n, _, %image) {num_carried = 1} graph(%i, %go, %a) {
      %b = Conv(%a, %w)
      return %go, %b
    }
    return %y)");
  EXPECT_EQ(count_of("ConvertLayout", graph, assign), 2);
  EXPECT_EQ(count_of("ConvertLayout", graph, cancel), 1);
  expect_matches_reference(graph, {}, on_simd(cancel));
}

TEST(CancelConversions, CancelsOnlyLosslessCasts) {
  const auto casts_left = [](DType narrow, DType wide) {
    const std::string graph =
        cat("graph(%x: ", narrow, "[n]) {", " %a = Cast(%x) {to = ", static_cast<int>(wide), "}",
            " %b = Cast(%a) {to = ", static_cast<int>(narrow), "}", " %y = Neg(%b) return %y }");
    return count_of("Cast", graph, cancel);
  };
  EXPECT_EQ(casts_left(DType::f16, DType::f32), 0);
  EXPECT_EQ(casts_left(DType::i32, DType::f64), 0);
  EXPECT_EQ(casts_left(DType::f32, DType::f16), 2);
  EXPECT_EQ(casts_left(DType::f32, DType::i64), 2);
  EXPECT_EQ(casts_left(DType::i32, DType::f32), 2);
}

// Checks the results, and gives the number of groups.
size_t groups_in(const std::string& nodes) {
  expect_matches_reference(on_image(nodes), {}, on_simd(fuse));
  const size_t count = count_of("Fused", on_image(nodes), fuse);
  EXPECT_EQ(count_of("Fused", on_image(nodes), cat(fuse, ", ", fuse)), count);
  return count;
}

TEST(FuseGroups, WrapsADiamond) {
  EXPECT_EQ(groups_in("%a = Conv(%x, %w) %gate = Sigmoid(%a) %y = Mul(%a, %gate) return %y"), 1);
}

TEST(FuseGroups, GivesAJoinToOneOfItsProducers) {
  EXPECT_EQ(groups_in("%a = Conv(%x, %w) %b = Conv(%x, %w) %y = Add(%a, %b) return %y"), 1);
}

TEST(FuseGroups, HidesNoValueThatIsUsedOutside) {
  EXPECT_EQ(groups_in("%a = Conv(%x, %w) %y = Relu(%a) return %y, %a"), 0);
  EXPECT_EQ(groups_in("%a = Conv(%x, %w) %y = Relu(%a) %z = Flatten(%a) return %y, %z"), 0);
}

TEST(FuseGroups, LeavesControlDependenciesAlone) {
  EXPECT_EQ(groups_in("%t = Neg(%x) %a = Conv(%x, %w) %y = Relu(%a) after(%t) return %y, %t"), 0);
  EXPECT_EQ(groups_in("%a = Conv(%x, %w) %y = Relu(%a) %t = Neg(%x) after(%a) return %y, %t"), 0);
}

TEST(FuseGroups, WorksInsideALoop) {
  EXPECT_EQ(groups_in(R"(
    %y = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) {
      %b = Conv(%a, %w)
      %c = Relu(%b)
      return %go, %c
    }
    return %y)"),
            1);
}

}  // namespace
}  // namespace graft::testing
