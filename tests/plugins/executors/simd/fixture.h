// Checks simd kernels against `generic`, on each instruction set that this machine runs.
#pragma once

#include <cmath>
#include <cstdlib>
#include <limits>

#include "support/testing.h"

namespace graft::testing {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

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

}  // namespace graft::testing
