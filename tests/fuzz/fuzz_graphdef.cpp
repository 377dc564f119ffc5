// Reads a TensorFlow GraphDef.
#include "harness.h"
#include "reading.h"

namespace graft::fuzz {

void fuzz(std::string_view input) {
  Compiler(pipeline_of("tensorflow"), on_one_thread).read(input);
}

std::string mutate(std::string_view input, std::string_view donor, Random& random) {
  return mutate_message(input, donor, random);
}

}  // namespace graft::fuzz
