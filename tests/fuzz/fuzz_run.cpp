// Loads a model of any format with the default pipeline, and runs it on small random inputs.
#include "check/samples.h"
#include "harness.h"
#include "loader/installation.h"
#include "reading.h"
#include "runtime/executable.h"
#include "session/signature.h"
#include "tools/random_inputs.h"

namespace graft::fuzz {
namespace {

constexpr int64_t most_input_elements = 1 << 14;
constexpr std::chrono::milliseconds longest_run{100};

// These graphs suit the fast kernels, or have ops that no other seed has.
std::string draw_sample(Random& random) {
  static const Samples common(shipped_configs_dir() / "check.samples");
  static const Samples rare(RARE_SAMPLES);
  const Samples& samples = one_in(3, random) ? rare : common;
  const std::vector<std::string> ops = samples.ops();
  std::mt19937_64 engine(random());
  const std::vector<std::string> graphs = samples.draw(pick(ops, random), 1, engine);
  return pick(graphs, random);
}

}  // namespace

// As a Session does, but with the pipeline that is loaded already.
void fuzz(std::string_view input) {
  Compiler compiler(default_pipeline(), on_one_thread);
  compiler.read(input);
  compiler.run_passes();
  check_runnable(compiler.model());
  const Signature signature(*compiler.model().root);
  const Executable executable(*compiler.model().root, compiler.executors(), 1);

  // The second run plans again where a size is free, and reuses the plan where none is.
  for (const Sizes& free_sizes : {Sizes{2, 3, 5}, Sizes{1, 9, 0}}) {
    const auto shapes = tools::choose_shapes(signature.inputs, {}, free_sizes);
    for (const Sizes& shape : shapes)
      if (product(shape) > most_input_elements) return;
    const auto inputs = tools::make_inputs(signature.inputs, shapes, {}, input.size(), false);
    signature.check(tools::views_of(inputs));
    std::vector<const GraftTensor*> arguments;
    arguments.reserve(inputs.size());
    for (const Array& array : inputs) arguments.push_back(array.view().raw());
    executable.run(arguments.data(), {.deadline = std::chrono::steady_clock::now() + longest_run});
  }
}

std::string mutate(std::string_view input, std::string_view donor, Random& random) {
  if (one_in(50, random)) return draw_sample(random);
  return input.starts_with("graph(") ? mutate_text(input, donor, random)
                                     : mutate_message(input, donor, random);
}

}  // namespace graft::fuzz
