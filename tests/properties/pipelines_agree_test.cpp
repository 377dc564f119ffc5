// On random graphs, `default` equals `reference`. GRAFT_SEEDS says how many to try, from
// GRAFT_FIRST_SEED on. GRAFT_PIPELINE names another pipeline to try.
#include <cmath>

#include "properties/random_graph.h"
#include "support/testing.h"
#include "tools/random_inputs.h"

namespace graft::testing {
namespace {

constexpr int runs_per_graph = 6;

std::string setting(const char* name, const std::string& fallback) {
  const char* text = std::getenv(name);
  return text ? text : fallback;
}

std::vector<Array> make_inputs(const Session& session, std::mt19937& bits) {
  constexpr std::array<int64_t, 10> sizes{0, 1, 1, 2, 2, 3, 4, 5, 7, 9};
  std::vector<Array> inputs;
  for (const ValueSignature& input : session.inputs()) {
    Sizes shape;
    for (const auto& dim : *input.shape)
      shape.push_back(dim.size >= 0 ? dim.size : sizes[bits() % sizes.size()]);
    inputs.push_back(tools::random_array(input.dtype, shape, bits()));
  }
  return inputs;
}

// None where the graph has no answer for these inputs, as for the mean of nothing.
std::optional<std::vector<Array>> answer(const Session& session, const std::vector<Array>& inputs) {
  try {
    std::vector<Array> outputs = run(session, inputs);
    for (const Array& output : outputs)
      for (const float item : output.view().span<float>())
        if (!std::isfinite(item)) return std::nullopt;
    return outputs;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Inputs are of magnitude 1, so a result that cancels to nearly nothing keeps their rounding.
void assert_equal(Tensor actual, Tensor expected) {
  ASSERT_EQ(cat(actual.dims()), cat(expected.dims()));
  float largest = 1;
  for (const float item : expected.span<float>()) largest = std::max(largest, std::abs(item));
  for (int64_t i = 0; i < expected.count(); ++i)
    ASSERT_NEAR(actual.at<float>(i), expected.at<float>(i), 1e-3 * largest) << "element " << i;
}

// None where the graph has no answer for any input, as when a fixed size is zero.
std::optional<Session> load_reference(const std::string& graph) {
  try {
    return Session::from_bytes(graph, {"reference"});
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Gives the number of runs that it could compare.
int compare_pipelines(const std::string& graph, uint32_t seed) {
  const std::optional<Session> reference = load_reference(graph);
  if (!reference) return 0;
  std::mt19937 bits(seed);
  std::vector<std::pair<std::vector<Array>, std::vector<Array>>> cases;
  for (int i = 0; i < runs_per_graph; ++i) {
    std::vector<Array> inputs = make_inputs(*reference, bits);
    if (auto expected = answer(*reference, inputs)) cases.emplace_back(inputs, *expected);
  }
  if (cases.empty()) return 0;

  const Session tried = Session::from_bytes(graph, {setting("GRAFT_PIPELINE", "default")});
  // The second round meets cached plans.
  for (size_t i = 0; i < 2 * cases.size(); ++i) {
    const auto& [inputs, expected] = cases[i % cases.size()];
    SCOPED_TRACE(cat("x is ", inputs[0].view().dims(), " in run ", i));
    const std::vector<Array> actual = run(tried, inputs);
    for (size_t k = 0; k < actual.size(); ++k) assert_equal(actual[k].view(), expected[k].view());
    if (::testing::Test::HasFatalFailure()) break;
  }
  return static_cast<int>(cases.size());
}

TEST(RandomGraphs, DefaultEqualsReference) {
  const int first = std::stoi(setting("GRAFT_FIRST_SEED", "0"));
  const int count = std::stoi(setting("GRAFT_SEEDS", "300"));
  int compared = 0;
  for (int seed = first; seed < first + count; ++seed) {
    const RandomGraph graph(seed);
    EXPECT_NO_THROW(compared += compare_pipelines(graph.text(), seed));
    ASSERT_FALSE(HasFailure()) << "seed " << seed << " gives\n" << graph.text();
  }
  EXPECT_GT(compared, count * runs_per_graph / 2) << "too few graphs have an answer";
}

}  // namespace
}  // namespace graft::testing
