#include "external_data.h"

#include <graft/frontend.h>

#include <charconv>
#include <filesystem>

namespace graft::onnx {
namespace {

namespace fs = std::filesystem;

size_t number_of(const proto::Entries& entries, std::string_view key, size_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string_view text = entry->second;
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(error == std::errc() && end == text.data() + text.size(), "its external data has the ",
          key, " \"", text, "\", which is not a count of bytes");
  return number;
}

bool is_within(const fs::path& folder, const fs::path& file) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

// A model may be a link into a store of files, as in a Hugging Face cache. Its data may then lie
// beside the link or beside its target, but nowhere else.
fs::path locate(const fs::path& model, std::string_view location) {
  const auto expect_inside = [&](bool inside) {
    require(inside, "its external data \"", location, "\" is outside the model's folder");
  };
  const fs::path relative(location);
  expect_inside(relative.is_relative() && !std::ranges::contains(relative, ".."));

  const std::array folders{fs::canonical(fs::absolute(model).parent_path()),
                           fs::canonical(model).parent_path()};
  for (const auto& folder : folders) {
    std::error_code error;
    const fs::path file = fs::canonical(folder / relative, error);
    if (error) continue;
    expect_inside(is_within(folders[0], file) || is_within(folders[1], file));
    require(fs::is_regular_file(file), "its external data \"", location, "\" is not a file");
    return folder / relative;  // The name by which a packed session must keep it.
  }
  fail("its external data ", (folders[0] / relative).string(), " is missing");
}

}  // namespace

std::string_view external_bytes(Graph graph, const std::string& model_path,
                                const proto::Entries& entries, size_t size) {
  const size_t offset = number_of(entries, "offset", 0);
  require(entries.contains("location"), "its external data has no location");
  require(!model_path.empty(), "its data is in the external file \"", entries.at("location"),
          "\"; load the model from its path, not from bytes");
  const std::string file = locate(model_path, entries.at("location"));

  const size_t length = number_of(entries, "length", size);
  require(length == size, "its external data has length ", length, "; its shape needs ", size);
  const std::string_view bytes = map_file(graph, file);
  require(offset <= bytes.size() && size <= bytes.size() - offset, "its external data ", file,
          " is truncated: it has ", bytes.size(), " bytes, and ", size, " are needed at offset ",
          offset);
  return bytes.substr(offset, size);
}

}  // namespace graft::onnx
