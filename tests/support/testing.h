// Helpers for tests that go through the real loader, on graphs in the text form.
#pragma once

#include <graft/session.h>
#include <gtest/gtest.h>

#include <functional>

namespace graft::testing {

// Shapes by input name. Otherwise a named dimension gets a small size of its own.
using InputShapes = std::map<std::string, Sizes>;

// `passes` is one pass's name, or JSON entries of the "passes" list such as R"("a", "b")".
// Checks that they turn `before` into `after`, up to the values' names and the nodes' order, and
// that both graphs agree on signed random inputs. Formats and layouts count; inferred types do not.
void expect_rewrite(const std::string& passes, const std::string& before, const std::string& after,
                    const InputShapes& shapes = {});
void expect_no_rewrite(const std::string& passes, const std::string& graph);

// Checks that `pipeline` agrees with `reference` on signed random inputs.
void expect_matches_reference(const std::string& graph, const InputShapes& shapes = {},
                              const std::string& pipeline = "default");
void expect_close(Tensor actual, Tensor expected);

// A pipeline file with the text frontend, the standard ops, and these JSON list entries.
std::string pipeline_with(const std::string& passes,
                          const std::string& executors = R"("generic", "control")");
// Writes a file into a folder that goes when the tests end.
std::filesystem::path write_file(const std::string& name, std::string_view contents);

Inspection inspect_text(const std::string& graph, const std::string& pipeline = "default");
std::vector<Array> random_inputs(const Session& session, const InputShapes& shapes = {});
std::vector<Array> run(const Session& session, const std::vector<Array>& inputs,
                       const RunOptions& options = {});

template <class T>
Array array(const Sizes& shape, std::initializer_list<T> items) {
  return Array(describe_tensor(dtype_of<T>, shape, items.begin()));
}

// The message of the graft::Error that `action` throws; a failure if it throws none.
std::string error_of(const std::function<void()>& action);

}  // namespace graft::testing
