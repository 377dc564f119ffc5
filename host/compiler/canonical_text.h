#pragma once

#include <graft/session.h>

namespace graft {

// The graph after the pipeline's passes, in a form that ignores names, node order and inferred
// types.
std::string canonical_text(const std::filesystem::path& model, const SessionOptions& options);

}  // namespace graft
