#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

// `graph` marks each placement that the pass should add with a star: `%y*{NCHW}` or `f32[n]*{C}`.
std::string with_stars(const std::string& graph, bool kept) {
  std::string text;
  for (size_t i = 0; i < graph.size(); ++i) {
    if (graph[i] != '*') {
      text += graph[i];
    } else if (!kept) {
      i = graph.find('}', i);
    } else if (text.back() != ']') {
      text += ": ";
    }
  }
  return text;
}

// Also checks that a second run changes nothing.
void expect_labels(const std::string& graph, const std::string& pass = "format-refiner") {
  expect_rewrite(pass, with_stars(graph, false), with_stars(graph, true));
  expect_no_rewrite(pass, with_stars(graph, true));
}

TEST(FormatRefiner, SpreadsBothWaysFromAConvolution) {
  expect_labels(R"(
    graph(%x: f32[n,3,h,w]*{NCHW}, %w: f32[4,3,1,1]*{OIHW}) {
      %r*{NCHW} = Relu(%x)
      %c*{NCHW} = Conv(%r, %w)
      %y*{NCHW} = Neg(%c)
      return %y
    })");
}

TEST(FormatRefiner, LabelsOnlyOperandsOfFullRank) {
  expect_labels(R"(
    graph(%x: f32[n,3,h,w]{NCHW}, %scalar: f32[], %row: f32[w]) {
      %full*{NCHW} = const f32[1,3,1,1] [1, 2, 3]
      %a*{NCHW} = Add(%x, %scalar)
      %b*{NCHW} = Mul(%a, %row)
      %y*{NCHW} = Sub(%b, %full)
      return %y
    })");
}

TEST(FormatRefiner, StopsAtAReshape) {
  expect_no_rewrite("format-refiner", R"(
    graph(%x: f32[2,3,4,5]{NCHW}) {
      %shape = const i64[4] [5,4,3,2]
      %r = Reshape(%x, %shape)
      %y = Relu(%r)
      return %y
    })");
}

TEST(FormatRefiner, PermutesThroughTransposesBothWays) {
  expect_labels(R"(
    graph(%x: f32[n,h,w,3]*{NHWC}) {
      %t: {NCHW} = Transpose(%x) {perm = [0,3,1,2]}
      %y*{HWCN} = Transpose(%t) {perm = [2,3,1,0]}
      return %y
    })");
}

TEST(FormatRefiner, CrossesTheEdgesOfAnIf) {
  expect_labels(R"(
    graph(%c: bool[], %x: f32[n,3,h,w]*{NCHW}, %z: f32[n,3,h,w]*{NCHW}) {
      %y*{NCHW} = If(%c, %x, %z)
      graph(%a*{NCHW}, %b*{NCHW}) { %r: {NCHW} = Relu(%a) return %r }
      graph(%a*{NCHW}, %b*{NCHW}) { return %b }
      return %y
    })");
}

TEST(FormatRefiner, TiesACarriedValueAllTheWayRound) {
  expect_labels(R"(
    graph(%n: i64[], %x: f32[1,3,h,w]*{NCHW}, %z: f32[1,3,h,w]*{NCHW}) {
      %y: {NCHW}, %all = Loop(%n, _, %x, %z) {num_carried = 1}
      graph(%i, %go, %a*{NCHW}, %invariant*{NCHW}) {
        %b*{NCHW} = Neg(%invariant)
        return %go, %b, %a
      }
      return %y, %all
    })");
}

TEST(FormatRefiner, EntersAFusedGroup) {
  const std::string graph = R"(
    graph(%x: f32[n,3,h,w]{NCHW}) {
      %y*{NCHW} = Fused(%x) on "simd" graph(%a*{NCHW}) { %r*{NCHW} = Relu(%a) return %r }
      return %y
    })";
  expect_no_rewrite("format-refiner", with_stars(graph, true));
  EXPECT_EQ(inspect_text(with_stars(graph, false), pipeline_with("format-refiner")).text,
            inspect_text(with_stars(graph, true), pipeline_with("")).text);
}

TEST(FormatRefiner, KeepsAPrivateFormatAndDoesNotSpreadIt) {
  expect_no_rewrite("format-refiner", R"(
    graph(%x: f32[n,3,h,w]{NCHW}) {
      %r: {NC1HWC0} = Relu(%x)
      %y = Neg(%r)
      return %y
    })");
}

TEST(FormatRefiner, UsesTheDefaultLastAndOnlyWhereItFits) {
  expect_labels(R"(
    graph(%free: f32[n,h,w,3]*{NHWC}, %reached: f32[n,3,h,w]*{NCHW}, %volume: f32[n,3,d,h,w]) {
      %a*{NHWC} = Relu(%free)
      %b: {NCHW} = Relu(%reached)
      %c = Relu(%volume)
      return %a, %b, %c
    })",
                R"({"pass": "format-refiner", "options": {"default_format": "NHWC"}})");
}

TEST(FormatRefiner, SettlesAConflictWhateverTheOrderAndReportsIt) {
  const std::string first = "%a: {NHWC} = Relu(%x)\n";
  const std::string second = "%b: {NCHW} = Neg(%x)\n";
  for (const std::string& nodes : {first + second, second + first}) {
    const std::string graph = "graph(%x: f32[n,3,h,w]*{NCHW}) {" + nodes + "return %a, %b }";
    expect_labels(graph);
    const Inspection report =
        inspect_text(with_stars(graph, false), pipeline_with("format-refiner"));
    EXPECT_THAT(report.passes.at(0).notes,
                ::testing::Contains(::testing::HasSubstr("\"x\" is NCHW or NHWC")));
  }
}

TEST(FormatRefiner, AnchorsChannelsLast) {
  expect_labels(R"(
    graph(%x: f32[n,h,w,3]*{NHWC}, %w: f32[1,1,3,4]*{HWCN}, %line: f32[n,w,3]*{NWC}) {
      %c*{NHWC} = Conv(%x, %w) {data_format = "NHWC", filter_format = "HWCN"}
      %p*{NWC} = MaxPool(%line) {data_format = "NHWC", kernel_shape = [1]}
      return %c, %p
    })");
}

TEST(FormatRefiner, ReadsABiasAddOfRankFiveAsAVolume) {
  expect_labels(R"(
    graph(%last: f32[n,d,h,w,3]*{NDHWC}, %first: f32[n,3,d,h,w]*{NCDHW}, %rows: f32[n,3], %b: f32[3]) {
      %x*{NDHWC} = BiasAdd(%last, %b) {data_format = "NHWC"}
      %y*{NCDHW} = BiasAdd(%first, %b) {data_format = "NCHW"}
      %z = BiasAdd(%rows, %b) {data_format = "NHWC"}
      return %x, %y, %z
    })");
}

}  // namespace
}  // namespace graft::testing
