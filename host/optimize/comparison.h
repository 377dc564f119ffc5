// Whether an optimised model gives the original's results.
#pragma once

#include <graft/optimize.h>

namespace graft {

// Fails if it does not. Otherwise notes how many runs agreed, or why there could be none.
void compare_models(const std::filesystem::path& original, const std::filesystem::path& optimized,
                    const OptimizeOptions& options, OptimizeReport& report);

}  // namespace graft
