// Files that people take for models. Only a file that no frontend could read is looked up here, so
// a plugin may still read any of them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace graft {

// What the bytes are and what to do, if they are of a known kind.
std::optional<std::string> explain_foreign(std::string_view bytes);

// The same, only for what a failed download leaves. Raw weights may look like any other kind.
std::optional<std::string> explain_failed_download(std::string_view bytes);

std::string explain_folder(const std::filesystem::path& folder);

}  // namespace graft
