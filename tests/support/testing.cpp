#include "support/testing.h"

#include <fstream>

#include "compiler/canonical_text.h"
#include "system/temporary_folder.h"
#include "tools/compare.h"
#include "tools/random_inputs.h"

namespace graft::testing {
namespace {

std::filesystem::path write_new_file(std::string_view extension, std::string_view contents) {
  static int count = 0;
  return write_file(cat("generated-", ++count, extension), contents);
}

std::filesystem::path write_graph(const std::string& graph) {
  return write_new_file(".graft", graph);
}

// Puts quotes around a bare name.
std::string as_entries(const std::string& passes) {
  const bool bare = !passes.empty() && !passes.contains('"');
  return bare ? cat('"', passes, '"') : passes;
}

void expect_same_graph(const std::string& passes, const std::string& before,
                       const std::string& after) {
  const std::string actual = canonical_text(write_graph(before), {pipeline_with(passes)});
  const std::string expected = canonical_text(write_graph(after), {pipeline_with("")});
  EXPECT_TRUE(actual == expected) << passes << " gave\n" << actual << "\nand not\n" << expected;
}

}  // namespace

void expect_rewrite(const std::string& passes, const std::string& before, const std::string& after,
                    const InputShapes& shapes) {
  expect_same_graph(passes, before, after);
  expect_matches_reference(before, shapes, pipeline_with(passes));
}

void expect_no_rewrite(const std::string& passes, const std::string& graph) {
  expect_same_graph(passes, graph, graph);
}

void expect_matches_reference(const std::string& graph, const InputShapes& shapes,
                              const std::string& pipeline) {
  const std::filesystem::path model = write_graph(graph);
  const Session reference(model, {"reference"});
  const std::vector<Array> inputs = random_inputs(reference, shapes);

  const std::vector<Array> expected = run(reference, inputs);
  const std::vector<Array> actual = run(Session(model, {pipeline}), inputs);

  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(cat("output \"", reference.outputs()[i].name, "\" of\n", graph));
    expect_close(actual[i].view(), expected[i].view());
  }
}

void expect_close(Tensor actual, Tensor expected) {
  if (const auto found = tools::difference(actual, expected))
    ADD_FAILURE() << "the tensor " << *found;
}

std::string pipeline_with(const std::string& passes, const std::string& executors) {
  return write_new_file(
      ".json", cat(R"({"frontends": ["text"], "ops": ["standard-ops"], "passes": [)",
                   as_entries(passes), R"(], "executors": [)", as_entries(executors), "]}"));
}

std::filesystem::path write_file(const std::string& name, std::string_view contents) {
  static const TemporaryFolder folder;
  std::filesystem::path path = folder.path() / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  require((file << contents).flush().good(), "cannot write ", path.string());
  return path;
}

Inspection inspect_text(const std::string& graph, const std::string& pipeline) {
  return inspect(write_graph(graph), {pipeline});
}

std::vector<Array> random_inputs(const Session& session, const InputShapes& shapes) {
  // Distinct, and never 1 or the usual 3 channels, so that a confused axis shows.
  constexpr std::array<int64_t, 6> free_sizes{2, 5, 7, 6, 9, 4};
  std::vector<Array> inputs;
  for (const Sizes& shape : tools::choose_shapes(session, shapes, free_sizes)) {
    const size_t index = inputs.size();
    inputs.push_back(tools::random_array(session.inputs()[index].dtype, shape, index));
  }
  return inputs;
}

std::vector<Array> run(const Session& session, const std::vector<Array>& inputs,
                       const RunOptions& options) {
  return session.run(tools::views_of(inputs), options);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  ADD_FAILURE() << "no graft::Error was thrown";
  return {};
}

}  // namespace graft::testing
