// NumPy's .npy files.
#pragma once

#include <graft/array.h>

#include <filesystem>

namespace graft::cli {

// The format has no names for the types of ml_dtypes, and holds them as raw bytes. Such a file is
// read as `raw_type` if that is one of them and has the right size.
Array read_npy(const std::filesystem::path& path, DType raw_type);
Array parse_npy(std::string_view bytes, DType raw_type);

// Takes no sequence or optional.
void write_npy(const std::filesystem::path& path, Tensor tensor);

// "2x3" or "2, 3,": nothing if it is no list of sizes. Empty text is a scalar's shape.
std::optional<Sizes> parse_sizes(std::string_view text, char separator);

}  // namespace graft::cli
