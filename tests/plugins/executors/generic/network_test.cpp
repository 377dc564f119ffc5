// The shape rules of the network ops: what they keep symbolic, and what they refuse.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::HasSubstr;

std::string graph_of(const std::string& arguments, const std::string& body) {
  return cat("graph(", arguments, ") {\n", body, "\nreturn %y }");
}

Session load(const std::string& graph) {
  return Session(write_file("network.graft", graph), {.pipeline = "reference"});
}

std::string output_shape(const std::string& arguments, const std::string& body) {
  const Inspection inspection = inspect_text(graph_of(arguments, body), "reference");
  std::vector<std::string> dims;
  for (const auto& dim : inspection.outputs.at(0).shape.value())
    dims.push_back(dim.size < 0 ? dim.name : cat(dim.size));
  return join(dims, ",");
}

std::string refusal(const std::string& arguments, const std::string& body) {
  return error_of([&] {
    const Session session = load(graph_of(arguments, body));
    run(session, random_inputs(session));
  });
}

TEST(NetworkShapes, WindowsStaySymbolic) {
  EXPECT_EQ(
      output_shape("%x: f32[n,3,h,w], %w: f32[8,3,3,3]", "%y = Conv(%x, %w) {pads = [1,1,1,1]}"),
      "n,8,h,w");
  EXPECT_EQ(output_shape("%x: f32[n,4,w], %w: f32[4,3,2]",
                         "%y = ConvTranspose(%x, %w) {strides = [2], group = 2}"),
            "n,6,2*w");
}

TEST(NetworkShapes, CeilModeDropsAWindowThatStartsOutside) {
  const std::string pool =
      "%y = MaxPool(%x) {strides = [2,2], ceil_mode = 1, kernel_shape = [1,2]}";
  EXPECT_EQ(output_shape("%x: f32[1,1,4,5]", pool), "1,1,2,3");
}

TEST(NetworkShapes, WholeScalesStaySymbolic) {
  EXPECT_EQ(output_shape("%x: f32[n,h,10]", R"(
    %s = const f32[3] [1, 2, 0.7]
    %y = Resize(%x, _, %s))"),
            "n,2*h,7");
}

TEST(NetworkShapes, ProductsAndRecurrencesStaySymbolic) {
  EXPECT_EQ(output_shape("%a: f32[b,1,m,k], %b: f32[5,k,n]", "%y = MatMul(%a, %b)"), "b,5,m,n");
  EXPECT_EQ(output_shape("%a: f32[b,q,4], %b: f32[b,k,4]",
                         R"(%y = Einsum(%a, %b) {equation = "...qd,...kd->...qk"})"),
            "b,q,k");
  EXPECT_EQ(output_shape("%x: f32[b,t,2], %w: f32[1,12,2], %r: f32[1,12,4]",
                         "%y = GRU(%x, %w, %r) {layout = 1}"),
            "b,t,1,4");
}

TEST(NetworkShapes, BadOperandsAreRefused) {
  struct Case {
    const char* arguments;
    const char* body;
    const char* message;
  };
  const char* conv = "%x: f32[1,4,5], %w: f32[6,2,3], %b: f32[5]";
  const char* rnn = "%x: f32[3,2,4], %w: f32[1,5,4], %r: f32[1,5,5]";
  const std::vector<Case> cases{
      {conv, "%y = Conv(%x, %w)", "has 4 channels; the weights need 2"},
      {conv, "%y = Conv(%x, %w) {group = 4}", "do not split into 4 groups"},
      {conv, "%y = Conv(%x, %w, %b) {group = 2}", "\"B\" has shape [5]; it must have [6]"},
      {conv, "%y = Conv(%x, %w) {group = 2, strides = [0]}", "each must be at least 1"},
      {conv, "%y = Conv(%x, %w) {group = 2, pads = [1]}", "has 1 entries; it needs 2"},
      {conv, "%y = Conv(%x, %w) {group = 2, dilations = [3]}", "a window of 7 does not fit"},
      {conv, "%y = MaxPool(%x) {kernel_shape = [2,2]}", "does not fit an input with 1 spatial"},
      {conv, "%y = MatMul(%x, %w)", "cannot be multiplied"},
      {conv, "%y = InstanceNormalization(%x, %b, %b)", "\"scale\" has shape [5]"},
      {conv, "%y = LayerNormalization(%w, %b)", "does not broadcast to [6,2,3]"},
      {conv, "%y = Softmax(%x) {axis = 3}", "axis 3 is outside rank 3"},
      {conv, "%y = Resize(%x)", "\"scales\" and \"sizes\" is needed"},
      {conv, "%s = const f32[3] [1, 1, 0] %y = Resize(%x, _, %s)", "must be above 0"},
      {conv, "%k = const i64[1] [6] %y = TopK(%x, %k)", "top 6 of 5"},
      {conv, R"(%y = Einsum(%x) {equation = "ij"})", "does not fit shape [1,4,5]"},
      {conv, "%y = NonMaxSuppression(%x, %w)", "\"boxes\" has shape [1,4,5]"},
      {rnn, "%y = LSTM(%x, %w, %r)", "\"W\" has shape [1,5,4]; it must have [1,20,4]"},
      {rnn, "%n = const i32[2] [1, 4] %y = RNN(%x, %w, %r, _, %n)", "sequence 1 has length 4"},
      {"%x: f32[2,k], %w: f32[77,2]", "%y = Gemm(%x, %w)", "cannot be multiplied"},
  };
  for (const Case& bad : cases)
    EXPECT_THAT(refusal(bad.arguments, bad.body), HasSubstr(bad.message)) << bad.body;
}

}  // namespace
}  // namespace graft::testing
