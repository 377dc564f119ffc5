// NumPy's .npz files: zip archives of .npy files.
#pragma once

#include <graft/array.h>

#include <filesystem>
#include <vector>

namespace graft::cli {

std::vector<std::string> names_in_npz(const std::filesystem::path& path);

// The array of this name, or else the only one. See read_npy for `raw_type`.
Array read_npz(const std::filesystem::path& path, const std::string& name, DType raw_type);

}  // namespace graft::cli
