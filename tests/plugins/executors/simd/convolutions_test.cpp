#include "fixture.h"

namespace graft::testing {
namespace {

TEST_P(Simd, DirectConvolutions) {
  check(image(3), conv({10, 3, 7, 7}, "strides = [2,2], pads = [3,3,3,3]"), images(3));
  check(image(5), conv({19, 5, 1, 1}, ""), images(5));
  check(image(5), conv({19, 5, 1, 1}, "strides = [2,3], pads = [2,0,0,1]"), images(5));
  check(image(5), conv({7, 5, 2, 3}, "dilations = [2,3], pads = [0,1,2,0]"), images(5));
  check(image(6), conv({9, 2, 3, 3}, R"(group = 3, auto_pad = "SAME_UPPER", strides = [2,2])"),
        images(6));
  check("%x: f32[1,130,1,1]", conv({4, 130, 3, 3}, "pads = [1,1,1,1]"));
  check("%x: f32[1,130,5,5]", conv({4, 130, 3, 3}, "pads = [1,1,1,1]"));
  check("%x: f32[2,3,40]", conv({5, 3, 16}, "strides = [8], pads = [4,0]"));
}

// A lone one of stride 1 goes by planes, and one with an epilogue takes the channels last.
TEST_P(Simd, DepthwiseConvolutions) {
  const auto check_both = [](int64_t channels, int64_t size, const std::string& window) {
    const std::string attributes = cat("group = ", channels, ", ", window);
    const Sizes filter{channels, 1, size, size};
    check(image(channels), conv(filter, attributes), images(channels));
    check(image(channels), conv(filter, attributes, "c") + "%y = Neg(%c)", images(channels));
  };
  for (const int64_t channels : {3, 16, 37})
    for (const int64_t size : {2, 3, 5, 7})
      for (const int64_t stride : {1, 2})
        check_both(
            channels, size,
            cat("strides = ", Sizes{stride, stride}, ", pads = ", Sizes{size / 2, 1, 0, size / 2}));
  check_both(20, 3, "dilations = [2,2], pads = [5,2,2,5]");
  check_both(1, 3, "dilations = [2,1]");
  check_both(2, 2, R"(auto_pad = "SAME_LOWER")");
  check("%x: f32[2,3,70]", conv({3, 1, 4}, "group = 3, pads = [40,1]"));
}

TEST_P(Simd, StacksOfConvolutions) {
  const std::string expand = conv({40, 6, 1, 1}, "", "e") + "%r = Relu(%e)\n";
  const std::string project = conv({6, 40, 1, 1}, "", "p", "s");
  const std::vector<InputShapes> shapes{
      {{"x", {1, 6, 5, 3}}}, {{"x", {2, 6, 61, 70}}}, {{"x", {1, 6, 1, 1}}}};
  check(image(6),
        expand + conv({40, 1, 3, 3}, "group = 40, pads = [1,1,1,1]", "d", "r") +
            "%s = Sigmoid(%d)\n" + project + "%y = Add(%p, %x)",
        shapes);
  check(image(6),
        expand + conv({40, 1, 5, 5}, "group = 40, strides = [2,2], pads = [2,2,2,2]", "s", "r") +
            project + "%y = Tanh(%p)",
        shapes);
}

TEST_P(Simd, WinogradConvolutions) {
  check(image(17), conv({19, 17, 3, 3}, "pads = [1,1,1,1]"), images(17));
  check(image(32),
        conv({32, 32, 3, 3}, "pads = [1,1,1,1]", "c") + "%s = Add(%c, %x) %y = Sigmoid(%s)",
        images(32));
  check(image(16), conv({50, 16, 3, 3}, "pads = [0,2,0,0]"), images(16));
  check("%x: f32[1,20,7,7]", conv({18, 20, 3, 3}, "pads = [1,1,1,1]"));
}

TEST_P(Simd, WinogradKeepsNonFiniteInputsToTheOutputsTheyReach) {
  for (const float bad : {infinity, std::nanf("")})
    for (const char* input : {"%x: f32[1,16,14,14]", "%x: f32[1,16,7,7]"})
      check(input, conv({16, 16, 3, 3}, "pads = [1,1,1,1]", "c") + "%y = Relu(%c)", {{}},
            [bad](std::span<float> x) { x[x.size() / 3] = bad; });
}

TEST_P(Simd, WinogradAlongLines) {
  for (const int64_t taps : {3, 4, 5, 7, 9, 11})
    for (const int64_t dilation : {1, 3})
      check("%x: f32[n,40,w]",
            conv({50, 40, taps}, cat("dilations = [", dilation, "], pads = [", taps, ",1]")),
            {{{"x", {1, 40, 450}}}, {{"x", {2, 40, 71}}}, {{"x", {1, 40, 31}}}});
  check(image(3), conv({64, 3, 7, 7}, "strides = [2,2], pads = [3,3,3,3]"), images(3));
  check(image(33),
        conv({33, 33, 5, 5}, "pads = [2,2,2,2]", "c") + "%s = Add(%c, %x) %y = LeakyRelu(%s)",
        images(33));
  check(image(40), conv({48, 40, 7, 1}, "pads = [3,0,3,0]"), images(40));
  check(image(32), conv({32, 32, 3, 3}, "dilations = [2,2], pads = [2,2,2,2]"), images(32));
  check("%x: f32[1,64,100]", conv({128, 64, 5}, ""), {{}},
        [](std::span<float> x) { x[50] = infinity; });
}

TEST_P(Simd, ConvolutionsWithFewOutputsOrSmallGroups) {
  for (const int64_t outputs : {1, 3, 4})
    check(image(21), conv({outputs, 21, 3, 3}, "pads = [1,1,1,1]", "c") + "%y = Sigmoid(%c)",
          images(21));
  for (const int64_t group : {2, 4, 8, 16})
    for (const char* window : {"pads = [1,1,1,1]", "strides = [2,2]", "dilations = [2,2]"})
      check(image(3 * group), conv({3 * group, group, 3, 3}, cat("group = 3, ", window)),
            images(3 * group));
}

TEST_P(Simd, TransposedConvolutionsOfLongSignals) {
  for (const char* window : {"strides = [4]", "strides = [2], pads = [3,1]",
                             "strides = [7], output_padding = [5]", "dilations = [70]"})
    check("%x: f32[2,5,500]",
          cat("%w = const f32[5,3,4] random %y = ConvTranspose(%x, %w) {", window, "}"));
}

TEST_P(Simd, TransposedConvolutions) {
  for (const auto& [weights, attributes] :
       {std::pair{"[5,7,2,2]", "strides = [2,2]"},
        {"[5,1,2,2]", "strides = [2,2]"},
        {"[5,18,4,4]", "strides = [2,2], pads = [1,1,1,1]"},
        {"[5,3,3,2]", "strides = [4,3], dilations = [1,2], output_padding = [1,2]"}})
    check(image(5),
          cat("%w = const f32", weights, " random %c = ConvTranspose(%x, %w) {", attributes,
              "} %y = Sigmoid(%c)"),
          images(5));
}

TEST_P(Simd, GroupedTransposedConvolutions) {
  for (const auto& [groups, outputs] : {std::pair{2, 17}, {3, 1}, {18, 1}, {18, 2}})
    for (const auto& [taps, window] : {std::pair{"2,2", "strides = [2,2]"},
                                       {"4,3", "strides = [2,3], pads = [1,1,1,2]"},
                                       {"2,3", "strides = [3,1], dilations = [1,2]"}})
      check(image(18),
            cat("%w = const f32[18,", outputs, ",", taps, "] random %b = const f32[",
                groups * outputs, "] random %c = ConvTranspose(%x, %w, %b) {group = ", groups, ", ",
                window, "} %y = Relu(%c)"),
            images(18));
}

TEST_P(Simd, ConvolutionsWithComputedWeights) {
  for (const int64_t groups : {1, 2, 18})
    check(cat(image(18), ", %k: f32[18,", 18 / groups, ",3,2], %b: f32[18]"),
          cat("%y = Conv(%x, %k, %b) {pads = [1,0,2,1], strides = [1,2], group = ", groups, "}"),
          images(18));
  check("%x: f32[2,3,40], %k: f32[5,3,16]", "%y = Conv(%x, %k) {strides = [8]}");
  check("%x: f32[2,6,7,3], %k: f32[3,3,3,5]",
        R"(%y = Conv(%x, %k) {data_format = "NHWC", filter_format = "HWCN"})");
}

TEST_P(Simd, ThreadsShareOneLongSignal) {
  for (const std::string& body :
       {conv({20, 1, 5}, "group = 20, pads = [3,2], dilations = [2]", "c") + "%y = Tanh(%c)",
        cat("%y = MaxPool(%x) {kernel_shape = [3], strides = [2], pads = [1,1]}"),
        cat("%y = AveragePool(%x) {kernel_shape = [3], pads = [2,1]}"),
        cat("%w = const f32[20,9,4] random %y = ConvTranspose(%x, %w) {strides = [4]}"),
        cat("%w = const f32[20,9,4] random %y = ConvTranspose(%x, %w) {strides = [2]}")})
    check("%x: f32[1,20,3001]", body);
}

}  // namespace
}  // namespace graft::testing
