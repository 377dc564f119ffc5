#include "fixture.h"

namespace graft::testing {
namespace {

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

// A lone pool stays plain, and one that feeds another takes the channels last.
TEST_P(Simd, PoolsOfImages) {
  for (const char* node :
       {"MaxPool(%x) {kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]}",
        "MaxPool(%x) {kernel_shape = [2,3], dilations = [2,2], strides = [2,2], pads = [1,1,0,0], "
        "ceil_mode = 1}",
        "AveragePool(%x) {kernel_shape = [3,2], strides = [2,2], pads = [1,0,1,1], ceil_mode = 1}",
        "AveragePool(%x) {kernel_shape = [3,3], strides = [3,2], pads = [1,1,1,1], ceil_mode = 1, "
        "count_include_pad = 1}"}) {
    check(image(83), cat("%y = ", node), images(83));
    check(image(83), cat("%p = ", node, " %y = MaxPool(%p) {kernel_shape = [1,2]}"), images(83));
  }
}

TEST_P(Simd, PoolsOfSignalsAndVolumes) {
  for (const char* op : {"MaxPool", "AveragePool"}) {
    for (const int64_t stride : {1, 2, 3, 40}) {
      check("%x: f32[2,3,w]",
            cat("%y = ", op, "(%x) {kernel_shape = [37], pads = [36,5], strides = [", stride, "]}"),
            {{{"x", {2, 3, 1}}}, {{"x", {2, 3, 33}}}, {{"x", {2, 3, 9001}}}});
      check("%x: f32[n,5,d,h,w]",
            cat("%y = ", op, "(%x) {kernel_shape = [3,2,3], pads = [1,0,2,1,1,0], ceil_mode = 1, ",
                "dilations = [1,2,2], strides = [2,1,", stride, "]}"),
            {{{"x", {1, 5, 1, 2, 3}}}, {{"x", {0, 5, 4, 4, 4}}}, {{"x", {3, 5, 7, 13, 47}}}});
    }
  }
}

TEST_P(Simd, LayoutsOutlastTheFlatteningOfBranches) {
  for (const char* node :
       {"MaxPool(%a) {kernel_shape = [2,2]}", "Conv(%a, %w) {group = 3}", "Resize(%a, _, %s)"})
    EXPECT_NO_THROW(Session::from_bytes(
        cat("graph(%x: f32[1,3,4,4], %c: bool[]) { %y = If(%c, %x) graph(%a) { ",
            "%w = const f32[3,1,2,2] random %s = const f32[4] [1,1,2,2] %r = ", node,
            " return %r } graph(%a) { return %a } return %y }")))
        << node;
}

TEST_P(Simd, GlobalPoolsAndResizes) {
  for (const char* node :
       {"GlobalAveragePool(%x)", "Resize(%x, _, %s)", R"(Resize(%x, _, %s) {mode = "linear"})",
        R"(Resize(%x, _, %s) {mode = "cubic"})"})
    check(image(83), cat("%s = const f32[4] [1, 1, 2, 1.5] %y = ", node), images(83));
}

TEST_P(Simd, TanhIsCloseEverywhereAndReachesOne) {
  std::vector<float> x{infinity, -infinity, 30, -30, 1e-30F};
  for (int i = -10'000; i <= 10'000; ++i) x.push_back(static_cast<float>(i) / 1000);
  const Session session = Session::from_bytes("graph(%x: f32[n]) { %y = Tanh(%x) return %y }");
  const Array y = run(session, {Array(describe_tensor(DType::f32, {std::ssize(x)}, x.data()))})[0];
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const double exact = std::tanh(static_cast<double>(x[i]));
    ASSERT_NEAR(y.view().at<float>(i), exact, i < 4 ? 0 : 5e-7 * std::abs(exact)) << x[i];
  }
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
