// The kernels for quantised tensors against `generic`, on each instruction set. Scales are powers
// of two, so that nothing is rounded before QuantizeLinear and the results must be equal.
#include <cmath>
#include <cstdlib>
#include <random>

#include "support/testing.h"

namespace graft::testing {
namespace {

class Bytes : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { setenv("GRAFT_SIMD", GetParam(), 1); }
  void TearDown() override { unsetenv("GRAFT_SIMD"); }

  // `body` defines %y. Inputs of bytes take their whole range.
  void check(const std::string& inputs, const std::string& body,
             const std::vector<InputShapes>& shapes = {{}}, std::vector<float> first_floats = {}) {
    const std::string graph = cat("graph(", inputs, ") {\n", body, "\nreturn %y }");
    SCOPED_TRACE(graph.substr(0, 100) + " ... " +
                 graph.substr(graph.size() - std::min<size_t>(graph.size(), 300)));
    for (const NodeReport& node : inspect_text(graph).nodes)
      EXPECT_TRUE(node.executor == "simd" || node.op == "ConvertLayout") << node.op;
    const Session reference = Session::from_bytes(graph, {.pipeline = "reference"});
    const std::array sessions{Session::from_bytes(graph, {.threads = 1}),
                              Session::from_bytes(graph, {.threads = 2})};
    for (const InputShapes& shape : shapes) {
      const std::vector<Array> values = random_inputs(reference, shape);
      for (const Array& value : values)
        if (size_of(value.view().dtype()) == 1)
          std::generate_n(value.view().data<uint8_t>(), value.view().count(), std::ref(random_));
      std::ranges::copy(first_floats, values[0].view().data<float>());
      const std::vector<Array> expected = run(reference, values);
      for (const Session& session : sessions)
        expect_close(run(session, values)[0].view(), expected[0].view());
    }
  }

  std::string constant(const std::string& name, const std::string& type, const Sizes& shape) {
    std::vector<int64_t> items(product(shape));
    for (int64_t& item : items)
      item = static_cast<int64_t>(random_() % 256) - (type == "u8" ? 0 : 128);
    return cat("%", name, " = const ", type, shape, " ", items, "\n");
  }

  static std::string scales(const Sizes& shape) {
    std::vector<float> items;
    while (std::ssize(items) < product(shape))
      items.push_back(std::ldexp(1.0F, -9 - static_cast<int>(items.size() % 3)));
    return cat("%scale = const f32", shape, " ", items, "\n");
  }

  // Checks ConvInteger's sums, and then the same requantised.
  void check_convolution(int64_t groups, const Sizes& filter, const std::string& attributes) {
    const int64_t channels = groups * filter[1];
    const std::vector<InputShapes> shapes{
        {{"x", {2, channels, 7, 7}}}, {{"x", {0, channels, 8, 8}}}, {{"x", {1, channels, 19, 30}}}};
    const auto convolution = [&](const char* output, const char* zero_points) {
      return cat("%", output, " = ConvInteger(%x, %w, %xz", zero_points, ") {group = ", groups,
                 attributes, "}\n");
    };
    check(
        cat("%x: i8[n,", channels, ",h,w], %xz: i8[]"),
        constant("w", "u8", filter) + constant("wz", "u8", {filter[0]}) + convolution("y", ", %wz"),
        shapes);
    check(cat("%x: u8[n,", channels, ",h,w], %yz: u8[]"),
          cat(constant("w", "i8", filter), constant("xz", "u8", {}), scales({filter[0], 1, 1}),
              constant("b", "f32", {filter[0], 1, 1}), convolution("s", ""),
              "%f = Cast(%s) {to = 1} %m = Mul(%f, %scale) %a = Add(%m, %b) "
              "%ys = const f32[] [2] %y = QuantizeLinear(%a, %ys, %yz)"),
          shapes);
  }

 private:
  std::mt19937 random_;
};

TEST_P(Bytes, MatMulInteger) {
  for (const auto& [k, n] : {std::pair{1, 1}, {7, 17}, {32, 49}, {64, 200}, {1101, 35}}) {
    std::vector<InputShapes> shapes;
    for (const int64_t m : {0, 1, 2, 3, 4, 5, 7, 50, 151}) shapes.push_back({{"x", {m, k}}});
    check(cat("%x: u8[m,", k, "]"), constant("w", "i8", {k, n}) + "%y = MatMulInteger(%x, %w)",
          shapes);
    check(cat("%x: i8[m,", k, "], %xz: i8[]"),
          constant("w", "u8", {k, n}) + constant("wz", "u8", {n}) +
              "%y = MatMulInteger(%x, %w, %xz, %wz)",
          shapes);
  }
  for (const char* input : {"%x: u8[9]", "%x: u8[2,3,9]"})
    check(input, constant("w", "u8", {9, 5}) + "%y = MatMulInteger(%x, %w)");
}

TEST_P(Bytes, TheLargestProductsDoNotSaturate) {
  const Session session = Session::from_bytes(R"(graph(%x: u8[1,4]) {
    %w = const i8[4,2] [127,-128, 127,-128, 127,-128, 127,-128]
    %y = MatMulInteger(%x, %w) return %y })");
  const auto results = run(session, {array<uint8_t>({1, 4}, {255, 255, 255, 255})});
  EXPECT_EQ(results[0].view().to_vector<int>(), (std::vector{4 * 255 * 127, 4 * 255 * -128}));
}

TEST_P(Bytes, Epilogues) {
  const std::string product =
      cat(constant("w", "i8", {20, 75}), constant("c", "f32", {75}), scales({75}),
          "%k = const f32[] [0.25] %q = const i8[] [-7] "
          "%s = MatMulInteger(%x, %w) %f = Cast(%s) {to = 1}\n");
  for (const char* rest : {"%y = Identity(%f)", "%y = Mul(%t, %f)", "%y = Mul(%f, %z)",
                           "%m = Mul(%f, %t) %y = Sub(%m, %f)",
                           "%m = Mul(%f, %scale) %a = Add(%m, %c) %r = Add(%z, %a) %y = Relu(%r)",
                           "%m = Mul(%f, %scale) %y = Gelu(%m)",
                           "%m = Mul(%f, %scale) %r = Relu(%m) %y = QuantizeLinear(%r, %k, %q)",
                           "%m = Mul(%f, %scale) %r = Max(%m, %c) %y = QuantizeLinear(%r, %k)",
                           "%m = Mul(%f, %scale) %r = Add(%m, %z) %y = QuantizeLinear(%r, %k)"})
    check("%x: u8[m,20], %z: f32[m,75], %t: f32[]", product + rest, {{{"x", {83, 20}}}});
}

TEST_P(Bytes, DirectConvolutions) {
  check_convolution(1, {10, 3, 7, 7}, ", strides = [2,2], pads = [3,3,3,3]");
  check_convolution(1, {70, 8, 1, 1}, "");
  check_convolution(1, {19, 4, 2, 2}, ", strides = [2,3]");
  check_convolution(1, {19, 5, 1, 1}, ", strides = [2,3], pads = [2,0,0,1]");
  check_convolution(1, {7, 5, 2, 3}, ", dilations = [2,3], pads = [0,1,2,0]");
  check_convolution(3, {9, 2, 3, 3}, R"(, auto_pad = "SAME_UPPER", strides = [2,2])");
  check_convolution(2, {4, 1, 1, 1}, ", strides = [40,40], pads = [9,9,0,0]");
  check("%x: u8[2,3,40]",
        constant("w", "i8", {5, 3, 16}) + "%y = ConvInteger(%x, %w) {strides = [8], pads = [4,0]}");
}

TEST_P(Bytes, DepthwiseConvolutions) {
  for (const int64_t channels : {3, 37}) {
    check_convolution(channels, {channels, 1, 3, 3}, ", pads = [1,1,1,1]");
    check_convolution(channels, {channels, 1, 5, 5}, ", pads = [2,1,2,3], strides = [2,2]");
    check_convolution(channels, {channels, 1, 3, 2}, ", pads = [9,9,9,9], dilations = [2,3]");
  }
  check_convolution(300, {300, 1, 3, 3}, ", pads = [1,1,1,1], strides = [1,2]");
  check("%x: u8[2,5,40]",
        constant("w", "i8", {5, 1, 9}) + "%y = ConvInteger(%x, %w) {group = 5, pads = [4,0]}");
}

TEST_P(Bytes, Conversions) {
  const std::vector<InputShapes> shapes{{{"x", {0}}}, {{"x", {13}}}, {{"x", {40001}}}};
  const float infinity = std::numeric_limits<float>::infinity();
  for (const std::string type : {"u8", "i8"}) {
    const std::string quantize = "%s = const f32[] [0.005] %y = QuantizeLinear(%x, %s, %z)";
    check(cat("%x: f32[n], %z: ", type, "[]"), quantize, shapes);
    check(cat("%x: f32[9], %z: ", type, "[]"),
          "%s = const f32[] [2] %y = QuantizeLinear(%x, %s, %z)", {{}},
          {1, 3, 5, -1, -3, 1e30F, -infinity, infinity, std::nanf("")});
    check(cat("%x: ", type, "[n], %s: f32[], %z: ", type, "[1]"),
          "%y = DequantizeLinear(%x, %s, %z)", shapes);
  }
  check("%x: f32[n]", "%q, %s, %z = DynamicQuantizeLinear(%x) %y = DequantizeLinear(%q, %s, %z)",
        shapes);
}

TEST_P(Bytes, ElementwiseNodesBetweenConversions) {
  const std::string inputs = "%a: u8[3,1100], %b: i8[3,1100], %z: u8[]";
  const std::string reals =
      "%s = const f32[] [0.125] %t = const f32[] [0.5] "
      "%p = DequantizeLinear(%a, %s, %z) %q = DequantizeLinear(%b, %t) ";
  for (const char* rest :
       {"%r = Add(%p, %q) %y = QuantizeLinear(%r, %t, %z)", "%y = Sub(%q, %p)",
        "%r = Relu(%p) %m = Mul(%r, %q) %n = Mul(%m, %s) %y = QuantizeLinear(%n, %t)",
        "%y = QuantizeLinear(%q, %s, %z)"}) {
    check(inputs, reals + rest);
    // One group, which stands for all the nodes that are listed after it.
    const auto nodes =
        inspect_text(cat("graph(", inputs, ") {", reals, rest, " return %y }")).nodes;
    EXPECT_EQ(nodes[0].from.size(), nodes.size() - 1) << rest;
  }
  check("%a: u8[3,7], %b: i8[7], %z: u8[]", reals + "%r = Add(%p, %q) %y = QuantizeLinear(%r, %t)");
}

INSTANTIATE_TEST_SUITE_P(Targets, Bytes, ::testing::Values("vnni", "avx512", "avx2", "scalar"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace graft::testing
