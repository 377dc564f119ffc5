// Whole files, with errors that give the path and the system's reason.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace graft::cli {

std::string read_file(const std::filesystem::path& path);
// The file appears whole or not at all. A link or a device, such as /dev/stdout, is written
// through.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
void make_folder(const std::filesystem::path& path);  // And those above it.

}  // namespace graft::cli
