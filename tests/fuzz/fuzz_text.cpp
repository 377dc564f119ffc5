// Reads the text form, and prints what it has read.
#include "harness.h"
#include "ir/text.h"
#include "reading.h"

namespace graft::fuzz {

void fuzz(std::string_view input) {
  Compiler compiler(pipeline_of("text"), on_one_thread);
  compiler.read(input);
  ir::print_text(compiler.model(), {.longest_constant = 64});
}

std::string mutate(std::string_view input, std::string_view donor, Random& random) {
  return mutate_text(input, donor, random);
}

}  // namespace graft::fuzz
