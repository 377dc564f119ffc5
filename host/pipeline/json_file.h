#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace graft {

// Reads a file that must follow pipeline.schema.json. Allows comments and a byte-order mark, and
// refuses a key that an object has twice.
nlohmann::json read_pipeline_json(const std::filesystem::path& file);

}  // namespace graft
