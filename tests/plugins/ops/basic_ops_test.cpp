// The basic ops' shape rules on symbolic shapes, and what they and their kernels refuse.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::HasSubstr;

// A graph that returns %y. It may use the int64 lists %zero, %one, %two, %minus_one and %end.
std::string graph_of(const std::string& arguments, const std::string& body) {
  return cat("graph(", arguments, R"() {
    %zero = const i64[1] [0]
    %one = const i64[1] [1]
    %two = const i64[1] [2]
    %minus_one = const i64[1] [-1]
    %end = const i64[1] [9223372036854775807]
    )",
             body, "\nreturn %y }");
}

std::string shape_of(const std::string& arguments, const std::string& body) {
  const auto shape =
      inspect_text(graph_of(arguments, body), pipeline_with(R"("infer-shapes")")).outputs[0].shape;
  if (!shape) return "any rank";
  std::vector<std::string> dims;
  for (const auto& [size, name] : *shape)
    dims.push_back(size >= 0 ? cat(size) : name.empty() ? "?" : name);
  return cat(dims);
}

std::string error_in(const std::string& arguments, const std::string& body) {
  return error_of([&] {
    const Session session = Session::from_bytes(graph_of(arguments, body), {"reference"});
    run(session, random_inputs(session));
  });
}

TEST(SymbolicShapes, FollowAnExportersReshape) {
  EXPECT_EQ(shape_of("%x: f32[b,s,384]", R"(
    %shape = Shape(%x)
    %first = const i64[] [0]
    %b = Gather(%shape, %first)
    %batch = Unsqueeze(%b, %zero)
    %length = Slice(%shape, %one, %two)
    %heads = const i64[2] [-1, 32]
    %wanted = Concat(%batch, %length, %heads) {axis = 0}
    %y = Reshape(%x, %wanted))"),
            "[b,s,12,32]");
}

TEST(SymbolicShapes, SurviveArithmeticInInt32) {
  EXPECT_EQ(shape_of("%x: f32[n,m]", R"(
    %shape = Shape(%x)
    %doubled = Mul(%shape, %two)
    %narrow = Cast(%doubled) {to = 6}
    %negated = Neg(%narrow)
    %wide = Cast(%negated) {to = 7}
    %divisor = Neg(%two)
    %wanted = Div(%wide, %divisor)
    %y = ConstantOfShape(%wanted))"),
            "[n,m]");
}

TEST(SymbolicShapes, DoNotSurviveALossyCast) {
  EXPECT_EQ(shape_of("%x: f32[n]", R"(
    %shape = Shape(%x)
    %narrow = Cast(%shape) {to = 3}
    %wanted = Cast(%narrow) {to = 7}
    %y = ConstantOfShape(%wanted))"),
            "[?]");
}

TEST(SymbolicShapes, KnowThatASizeIsNotMinusOne) {
  EXPECT_EQ(shape_of("%x: f32[n], %row: f32[1,4]", R"(
    %n = Shape(%x)
    %asked = Concat(%n, %minus_one) {axis = 0}
    %keeps = Equal(%asked, %minus_one)
    %wanted = Where(%keeps, %one, %asked)
    %y = Expand(%row, %wanted))"),
            "[n,4]");
}

TEST(SymbolicShapes, PassThroughSliceAndRange) {
  EXPECT_EQ(shape_of("%x: f32[n,3]", "%y = Slice(%x, %zero, %end)"), "[n,3]");
  EXPECT_EQ(shape_of("%x: f32[n]", "%n = Size(%x) %y = Range(%zero, %n, %one)"), "[n]");
}

TEST(SymbolicShapes, StaySimpleWhenBroadcast) {
  EXPECT_EQ(shape_of("%x: f32[n], %positions: f32[512]", R"(
    %n = Shape(%x)
    %used = Slice(%positions, %zero, %n)
    %y = Add(%x, %used))"),
            "[n]");
  EXPECT_EQ(shape_of("%a: f32[n], %b: f32[m]", "%sum = Add(%a, %b) %y = Add(%a, %sum)"),
            "[broadcast(m,n)]");
}

TEST(SymbolicShapes, ClaimNothingUnproved) {
  EXPECT_EQ(shape_of("%x: f32[n,1]", "%y = Squeeze(%x)"), "any rank");
  EXPECT_EQ(shape_of("%x: f32, %to: i64[2]", "%y = Reshape(%x, %to)"), "[?,?]");
  EXPECT_EQ(shape_of("%x: f32[n,3], %i: i64[1]", "%y = Slice(%x, %i, %end)"), "[?,3]");
}

TEST(BadOperands, AreRefusedByTheShapeRule) {
  const char* cases[][3] = {
      {"%a: f32[2], %b: f32[3]", "%y = Add(%a, %b)", "do not broadcast"},
      {"%a: f32[2], %b: i64[2]", "%y = Add(%a, %b)", "mix float32 and int64"},
      {"%a: i64[2]", "%y = Sqrt(%a)", "must be a float"},
      {"%a: f32[3]", "%y = Reshape(%a, %two)", "cannot be reshaped"},
      {"%a: f32[3]", "%y = Squeeze(%a, %zero)", "not of size 1"},
      {"%a: f32[2,3]", "%y = Transpose(%a) {perm = [0,0]}", "repeat"},
      {"%a: f32[2,3], %b: f32[2,4]", "%y = Concat(%a, %b) {axis = 0}", "differ on axis 1"},
      {"%a: f32[3]", "%y = Split(%a, %two)", "does not split"},
      {"%a: f32[3]", "%y = Slice(%a, %zero, %end, %zero, %zero)", "step is zero"},
      {"%a: f32[3]", "%p = const i64[2] [-4, 0] %y = Pad(%a, %p)", "crop more"},
      {"%a: f32[3]", "%y = Expand(%a, %minus_one)", "negative size"},
      {"%a: f32[3]", "%y = Tile(%a, %end)", "overflows"},
      {"%a: f32[3]", "%y = ReduceSum(%a, %one)", "outside rank 1"},
      {"%a: f32[0]", "%y = ArgMax(%a)", "is empty"},
      {"%a: f32[2,2], %i: i64[2,3]", "%y = GatherElements(%a, %i)", "do not fit"},
      {"%a: f32[2,2], %u: f32[3]", "%y = ScatterND(%a, %one, %u)", "the updates"},
  };
  for (const auto& [arguments, body, message] : cases)
    EXPECT_THAT(error_in(arguments, body), HasSubstr(message)) << body;
}

TEST(BadOperands, AreRefusedByTheKernel) {
  const char* cases[][3] = {
      {"%a: i64[2]", "%y = Div(%a, %zero)", "divided by zero"},
      {"%a: i64[2]", "%y = Mod(%a, %zero)", "divided by zero"},
      {"%a: f32[2]", "%y = Gather(%a, %two)", "index 2 is outside"},
      {"%a: f32[2]", "%y = GatherND(%a, %end)", "is outside"},
      {"%a: f32[2], %u: f32[1]", "%y = ScatterElements(%a, %two, %u)", "index 2 is outside"},
      {"%a: f32[2]", "%t = Less(%zero, %one) %y = Dropout(%a, _, %t)", "training mode"},
  };
  for (const auto& [arguments, body, message] : cases)
    EXPECT_THAT(error_in(arguments, body), HasSubstr(message)) << body;
}

}  // namespace
}  // namespace graft::testing
