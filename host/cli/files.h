// Whole files, with errors that give the path and the system's reason.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace graft::cli {

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
void make_folder(const std::filesystem::path& path);  // And those above it.

}  // namespace graft::cli
