// Models that load at once, each on several threads.
#include <graft/optimize.h>

#include <thread>

#include "support/testing.h"

namespace graft::testing {
namespace {

// Enough weights to be packed in parallel. Two kernels share one, and one stays as it is.
const char* const layers = R"(
  graph(%x: f32[2,256], %rows: i64[2]) {
    %first = const f32[256,512] random
    %second = const f32[512,256] random
    %table = const f32[512,256] random
    %a = MatMul(%x, %first)
    %b = Tanh(%a)
    %c = MatMul(%b, %second)
    %d = Gather(%table, %rows)
    %e = Add(%c, %d)
    %y = MatMul(%e, %first)
    return %y
  })";

TEST(ConcurrentLoads, PackTheWeightsOfOneMappedFile) {
  const std::filesystem::path model = write_file("layers.onnx", "");
  optimize(write_file("layers.graft", layers), model, {.verify = false});
  const Session first(model, {.threads = 1});
  const std::vector<Array> inputs = random_inputs(first);
  const Array expected = run(first, inputs)[0];

  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads)
    thread = std::jthread([&] {
      expect_close(run(Session(model, {.threads = 2}), inputs)[0].view(), expected.view());
    });
}

}  // namespace
}  // namespace graft::testing
