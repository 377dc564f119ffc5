// Shrinks a model that a pipeline gets wrong.
#pragma once

#include "verify/judge.h"

namespace graft::cli {

// Writes a case for `graft test` that goes wrong as `verdict` says, and returns its count of nodes.
// The search starts from the `suspects`, which are names in the user's file.
size_t reduce(const Testbed& testbed, const ir::Snapshot& original, const Verdict& verdict,
              const std::vector<std::string>& suspects, const Judge::Settings& settings,
              const std::filesystem::path& folder);

}  // namespace graft::cli
