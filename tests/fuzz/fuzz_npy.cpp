// Reads a .npy file.
#include "cli/npy.h"
#include "harness.h"

namespace graft::fuzz {

void fuzz(std::string_view input) { cli::parse_npy(input, DType::bf16); }

std::string mutate(std::string_view input, std::string_view donor, Random& random) {
  return one_in(2, random) ? mutate_bytes(input) : mutate_text(input, donor, random);
}

}  // namespace graft::fuzz
