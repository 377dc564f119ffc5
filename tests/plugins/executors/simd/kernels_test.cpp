// Every simd kernel against `generic`, on each instruction set that this machine runs.
#include <cmath>
#include <cstdlib>
#include <limits>

#include "support/testing.h"

namespace graft::testing {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

class Simd : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { setenv("GRAFT_SIMD", GetParam(), 1); }
  void TearDown() override { unsetenv("GRAFT_SIMD"); }

  // `body` defines %y. Each of `shapes` goes through one session, with one thread and with two.
  static void check(const std::string& inputs, const std::string& body,
                    const std::vector<InputShapes>& shapes = {{}},
                    const std::function<void(std::span<float>)>& spoil = {}) {
    const std::string graph = cat("graph(", inputs, ") {\n", body, "\nreturn %y }");
    SCOPED_TRACE(graph);
    for (const NodeReport& node : inspect_text(graph).nodes)
      EXPECT_EQ(node.executor, "simd") << node.op;
    const Session reference = Session::from_bytes(graph, {.pipeline = "reference"});
    for (const size_t threads : {1, 2}) {
      const Session session = Session::from_bytes(graph, {.threads = threads});
      for (const InputShapes& shape : shapes) {
        const std::vector<Array> values = random_inputs(reference, shape);
        if (spoil) spoil(values[0].view().span<float>());
        expect_close(run(session, values)[0].view(), run(reference, values)[0].view());
      }
    }
  }

  static std::string conv(const Sizes& weights, const std::string& attributes,
                          const std::string& name = "y", const std::string& input = "x") {
    return cat("%w", name, " = const f32", weights, " random\n%b", name, " = const f32[",
               weights[0], "] random\n%", name, " = Conv(%", input, ", %w", name, ", %b", name,
               ") {", attributes, "}\n");
  }

  static std::vector<InputShapes> images(int64_t channels) {
    return {{{"x", {1, channels, 9, 11}}},
            {{"x", {2, channels, 7, 7}}},
            {{"x", {1, channels, 37, 29}}},
            {{"x", {0, channels, 8, 8}}},
            {{"x", {1, channels, 9, 11}}}};
  }
  static std::string image(int64_t channels) { return cat("%x: f32[n,", channels, ",h,w]"); }
};

TEST_P(Simd, MatMulWithPackedWeights) {
  for (const auto& [k, n] :
       {std::pair{1, 1}, {7, 17}, {33, 49}, {64, 200}, {1100, 35}, {1100, 2}, {301, 130}}) {
    std::vector<InputShapes> shapes;
    for (const int64_t m : {0, 1, 2, 3, 5, 7, 8, 9, 50, 301}) shapes.push_back({{"x", {m, k}}});
    check(cat("%x: f32[m,", k, "]"),
          cat("%w = const f32[", k, ",", n, "] random %y = MatMul(%x, %w)"), shapes);
  }
}

TEST_P(Simd, MatMulOfTwoInputs) {
  check("%a: f32[2,3,5,19], %b: f32[3,19,21]", "%y = MatMul(%a, %b)");
  check("%a: f32[70,130], %b: f32[130,90]", "%y = MatMul(%a, %b)");
  check("%a: f32[19], %b: f32[4,19,3]", "%y = MatMul(%a, %b)");
  check("%a: f32[3,1,19], %b: f32[3,19,37]", "%p = MatMul(%a, %b) %y = Tanh(%p)");
  check("%a: f32[4,19], %b: f32[19]", "%y = MatMul(%a, %b)");
  check("%a: f32[4,0], %b: f32[0,3]", "%y = MatMul(%a, %b)");
  check("%a: f32[5,9], %b: f32[7,9]",
        "%c = const f32[7] random %y = Gemm(%a, %b, %c) {transB = 1, beta = 0.5}");
}

TEST_P(Simd, OtherTypes) {
  for (const char* type : {"f64", "i32"})
    for (const auto& [a, b] : {std::pair{"[2,3,5,19]", "[3,19,21]"},
                               {"[71,130]", "[130,93]"},
                               {"[19]", "[4,19,3]"},
                               {"[4,19]", "[19]"},
                               {"[4,0]", "[0,3]"}})
      check(cat("%a: ", type, a, ", %b: ", type, b), "%y = MatMul(%a, %b)");
  for (const char* op : {"Tanh", "Sin", "Cos"}) check("%x: f64[9001]", cat("%y = ", op, "(%x)"));
}

TEST_P(Simd, Epilogues) {
  const std::string product =
      "%w = const f32[20,450] random %c = const f32[450] random %p = MatMul(%x, %w)\n";
  for (const char* rest :
       {"%s = Add(%p, %c) %t = Add(%z, %s) %y = Relu(%t)", "%s = Add(%p, %c) %y = Gelu(%s)",
        "%s = Tanh(%p) %t = Mul(%s, %z) %y = Sub(%c, %t)",
        "%k = const f32[] [0.5] %h = HardSwish(%p) %m = Mul(%k, %h) %y = Add(%m, %k)",
        "%s = Add(%p, %p) %y = Sub(%s, %p)"})
    check("%x: f32[m,20], %z: f32[m,450]", product + rest, {{{"x", {70, 20}}, {"z", {70, 450}}}});
}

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

TEST_P(Simd, DepthwiseConvolutions) {
  for (const int64_t channels : {3, 16, 37}) {
    for (const int64_t size : {2, 3, 5, 7}) {
      for (const int64_t stride : {1, 2})
        check(image(channels),
              conv({channels, 1, size, size},
                   cat("group = ", channels, ", strides = ", Sizes{stride, stride},
                       ", pads = ", Sizes{size / 2, 1, 0, size / 2})),
              images(channels));
    }
  }
  check(image(20), conv({20, 1, 3, 3}, "group = 20, dilations = [2,2], pads = [5,2,2,5]"),
        images(20));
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

TEST_P(Simd, AttentionOnACache) {
  std::vector<InputShapes> shapes;
  for (const auto& [queries, keys] : {std::pair{1, 1}, {1, 70}, {3, 9}, {4, 70}, {50, 3}})
    shapes.push_back({{"q", {2, queries, 80}},
                      {"k", {2, 2, keys, 20}},
                      {"v", {2, 2, keys, 7}},
                      {"mask", {keys}}});
  check("%q: f32[2,s,80], %k: f32[2,2,t,20], %v: f32[2,2,t,7], %mask: f32[t]",
        "%y = graft.Attention(%q, %k, %v, %mask) {heads = 4, scale = 0.5}", shapes);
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

TEST_P(Simd, ThreadsShareOneLongSignal) {
  for (const std::string& body :
       {conv({20, 1, 5}, "group = 20, pads = [3,2], dilations = [2]", "c") + "%y = Tanh(%c)",
        cat("%y = MaxPool(%x) {kernel_shape = [3], strides = [2], pads = [1,1]}"),
        cat("%y = AveragePool(%x) {kernel_shape = [3], pads = [2,1]}"),
        cat("%w = const f32[20,9,4] random %y = ConvTranspose(%x, %w) {strides = [4]}"),
        cat("%w = const f32[20,9,4] random %y = ConvTranspose(%x, %w) {strides = [2]}")})
    check("%x: f32[1,20,3001]", body);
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

TEST_P(Simd, ImagesStayChannelsLast) {
  const std::string pool = "MaxPool(%x) {kernel_shape = [2,2], pads = [0,0,1,1]}";
  for (const int64_t channels : {4, 36}) {
    for (const char* node :
         {"Slice(%p, %starts, %ends)", "Slice(%p, %ends, %starts, _, %back)", "Pad(%p, %pads, %v)",
          R"(Pad(%p, %pads) {mode = "reflect"})", R"(Pad(%p, %pads) {mode = "edge"})",
          R"(Pad(%p, %pads) {mode = "wrap"})", "DepthToSpace(%p) {blocksize = 2}",
          R"(DepthToSpace(%p) {blocksize = 2, mode = "CRD"})", "SpaceToDepth(%p) {blocksize = 2}",
          "InstanceNormalization(%p, %c, %c)", "Resize(%p, _, %s)",
          R"(Resize(%p, _, %s) {mode = "linear"})", R"(Resize(%p, _, %s) {mode = "cubic"})"}) {
      const std::string start =
          cat("%starts = const i64[4] [0,1,2,1] %ends = const i64[4] [9,3,-1,99] "
              "%back = const i64[4] [-1,-1,-2,-1] %pads = const i64[8] [0,1,2,-1,0,2,1,9] "
              "%v = const f32[] [3] %s = const f32[4] [1,1,2.5,0.75] %c = const f32[",
              channels, "] random %p = ", pool);
      const std::vector<InputShapes> shapes{{{"x", {2, channels, 6, 8}}},
                                            {{"x", {3, channels, 38, 30}}}};
      const std::string body =
          cat(start, " %m = ", node, " %y = MaxPool(%m) {kernel_shape = [1,2]}");
      check(image(channels), body, shapes);
      check(image(channels), cat(start, " %y = ", node), shapes);
      const auto nodes =
          inspect_text(cat("graph(", image(channels), ") {", body, " return %y }")).nodes;
      EXPECT_EQ(std::ranges::count(nodes, "ConvertLayout", &NodeReport::op), 2) << node;
    }
  }
}

TEST_P(Simd, PoolsAndResizes) {
  for (const char* node :
       {"MaxPool(%x) {kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]}",
        "MaxPool(%x) {kernel_shape = [2,3], dilations = [2,2], strides = [2,2], pads = [1,1,0,0], "
        "ceil_mode = 1}",
        "AveragePool(%x) {kernel_shape = [3,2], strides = [2,2], pads = [1,0,1,1], ceil_mode = 1}",
        "AveragePool(%x) {kernel_shape = [3,3], strides = [3,2], pads = [1,1,1,1], ceil_mode = 1, "
        "count_include_pad = 1}",
        "GlobalAveragePool(%x)", "Resize(%x, _, %s)", R"(Resize(%x, _, %s) {mode = "linear"})",
        R"(Resize(%x, _, %s) {mode = "cubic"})"})
    check(image(83), cat("%s = const f32[4] [1, 1, 2, 1.5] %y = ", node), images(83));
}

TEST_P(Simd, ElementwiseOpsOnExtremeValues) {
  const auto spoil = [](std::span<float> x) {
    for (size_t i = 0; i < x.size(); ++i) x[i] *= static_cast<float>(i % 9);
    x[3] = std::nanf("");
    x[20] = infinity;
    x[36] = -infinity;
  };
  for (const char* op :
       {"Neg", "Abs", "Sqrt", "Exp", "Erf", "Tanh", "Sigmoid", "Relu", "LeakyRelu", "HardSigmoid",
        "HardSwish", "Gelu", "Swish", "Reciprocal", "Log", "Softplus", "Mish", "Elu"})
    check("%x: f32[137]", cat("%y = ", op, "(%x)"), {{}}, spoil);
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu"})
    check("%x: f32[37], %z: f32[37]", cat("%y = ", op, "(%x, %z)"), {{}}, spoil);
}

TEST_P(Simd, BroadcastsAcrossLayouts) {
  for (const char* other :
       {"[]", "[19,1,1]", "[2,19,1,1]", "[9,11]", "[2,1,9,11]", "[2,19,9,11]", "[19,1,11]"})
    check(cat("%x: f32[2,19,9,11], %z: f32", other),
          "%p = MaxPool(%x) {kernel_shape = [1,2], pads = [0,0,0,1]} %m = Mul(%p, %z) %y = Sub(%p, "
          "%m)");
  check("%a: f32[300,1], %b: f32[1,1500]", "%s = Add(%a, %b) %y = Tanh(%s)");
}

TEST_P(Simd, NormalisationsAndSoftmax) {
  for (const int64_t size : {1, 5, 16, 131}) {
    const std::string input = cat("%x: f32[3,7,", size, "]");
    const std::string row =
        cat("%s = const f32[", size, "] random %b = const f32[", size, "] random\n");
    check(input, "%y = Softmax(%x)");
    check(input, "%y = Softmax(%x) {axis = 1}");
    check(input, "%y = Softmax(%x)", {{}},
          [](std::span<float> x) { x[0] = -infinity, x.back() = 200; });
    check(input, row + "%y = LayerNormalization(%x, %s, %b)");
    check(input, row + "%y = RMSNormalization(%x, %s)");
    check(input, "%s = const f32[7] random %y = InstanceNormalization(%x, %s, %s)");
  }
}

TEST_P(Simd, Lstm) {
  check("%x: f32[t,n,6], %h: f32[2,n,19]",
        R"(%w = const f32[2,76,6] random %r = const f32[2,76,19] random %b = const f32[2,152] random
           %all, %last, %cell = LSTM(%x, %w, %r, %b, _, %h) {hidden_size = 19, direction = "bidirectional"}
           %s = Add(%all, %last) %y = Mul(%s, %cell))",
        {{{"x", {5, 3, 6}}, {"h", {2, 3, 19}}}, {{"x", {1, 1, 6}}, {"h", {2, 1, 19}}}});
}

TEST_P(Simd, LstmWithWeightsBeyondTheCache) {
  check("%x: f32[3,2,4]", R"(
      %w = const f32[1,768,4] random  %r = const f32[1,768,192] random
      %y = LSTM(%x, %w, %r) {hidden_size = 192})");
}

TEST_P(Simd, Gru) {
  for (const int linear : {0, 1})
    check("%x: f32[5,3,6], %h: f32[2,3,19]",
          cat("%w = const f32[2,57,6] random %r = const f32[2,57,19] random %b = const f32[2,114] "
              "random\n",
              R"(%all, %last = GRU(%x, %w, %r, %b, _, %h) {direction = "bidirectional", )",
              "hidden_size = 19, linear_before_reset = ", linear, "} %y = Add(%all, %last)"));
}

TEST_P(Simd, SequencesOfDifferentLengths) {
  for (const auto& [op, rows] : {std::pair{"RNN", 19}, {"GRU", 57}, {"LSTM", 76}})
    check("%x: f32[5,6,4], %h: f32[2,6,19]",
          cat("%w = const f32[2,", rows, ",4] random %r = const f32[2,", rows, ",19] random ",
              "%lengths = const i32[6] [5,2,0,4,4,1] %all, %last = ", op,
              R"((%x, %w, %r, _, %lengths, %h) {direction = "bidirectional", hidden_size = 19})",
              " %y = Add(%all, %last)"));
}

TEST_P(Simd, SumsAndMeans) {
  for (const char* op : {"ReduceSum", "ReduceMean"})
    for (const char* axes : {"[1] [-1]", "[1] [1]", "[2] [3, 2]", "[2] [1, 2]"})
      check(image(19),
            cat("%p = MaxPool(%x) {kernel_shape = [2,2]} %a = const i64", axes, " %y = ", op,
                "(%p, %a) {keepdims = 0}"),
            images(19));
}

TEST_P(Simd, EveryTransposeOfFourAxes) {
  Sizes perm{0, 1, 2, 3};
  while (std::next_permutation(perm.begin(), perm.end()))
    check("%x: f32[a,b,c,d]", cat("%y = Transpose(%x) {perm = ", perm, "}"),
          {{{"x", {3, 18, 5, 21}}},
           {{"x", {1, 3, 130, 90}}},
           {{"x", {5, 1, 4, 1}}},
           {{"x", {1, 1, 1, 1}}}});
}

TEST_P(Simd, ConcatAndSplitOfImages) {
  for (const int64_t axis : {0, 1, 2, 3})
    check(
        "%x: f32[2,6,8,10]",
        cat("%x2 = AveragePool(%x) {kernel_shape = [3,3]} ",
            "%p = MaxPool(%x) {kernel_shape = [3,3]} %a, %b = Split(%p) {num_outputs = 2, axis = ",
            axis, "} %y = Concat(%b, %x2, %a) {axis = ", axis, "}"));
}

INSTANTIATE_TEST_SUITE_P(Targets, Simd, ::testing::Values("avx512", "avx2", "scalar"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace graft::testing
