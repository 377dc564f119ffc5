#include "compiler/foreign_files.h"

#include <graft/error.h>

#include <algorithm>
#include <span>

namespace graft {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Bytes = std::string_view;

bool has_at(Bytes bytes, size_t offset, Bytes mark) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(mark);
}

// In either case, and after any byte-order mark, spaces and # comments.
bool text_starts_with(Bytes text, std::initializer_list<Bytes> openings) {
  const auto skip_to = [&](size_t at) { text.remove_prefix(std::min(at, text.size())); };
  const auto skip_spaces = [&] { skip_to(text.find_first_not_of(" \t\r\n\xEF\xBB\xBF")); };
  for (skip_spaces(); text.starts_with('#'); skip_spaces()) skip_to(text.find('\n'));
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::any_of(openings, [&](Bytes opening) {
    return std::ranges::equal(text.substr(0, opening.size()), opening, {}, lower);
  });
}

bool is_zip(Bytes bytes) { return bytes.starts_with("PK\3\4"); }

// The first entry's name is at the start, and the list of all names at the end.
bool is_zip_with(Bytes bytes, Bytes name) {
  const size_t part = std::min(bytes.size(), size_t{64} << 10);
  return is_zip(bytes) &&
         (bytes.substr(0, part).contains(name) || bytes.substr(bytes.size() - part).contains(name));
}

// Version 1, then a message whose first field is a message. An ONNX model has a name there.
bool is_saved_model(Bytes bytes) {
  if (!bytes.starts_with("\x08\x01\x12")) return false;
  size_t at = 3;
  while (at < bytes.size() && (bytes[at] & 0x80) != 0) ++at;  // The message's length.
  return has_at(bytes, at + 1, "\x0A");
}

struct Kind {
  bool (*matches)(Bytes);
  const char* name;
  const char* advice;
};

constexpr Kind failed_downloads[] = {
    {[](Bytes bytes) { return bytes.empty(); }, "empty", "download or export the model again"},
    {[](Bytes bytes) { return text_starts_with(bytes, {"version https://git-lfs"}); },
     "a Git LFS pointer", "fetch the file itself with `git lfs pull`"},
    {[](Bytes bytes) {
       return text_starts_with(bytes, {"<!doctype html", "<html", "<head", "<!--"});
     },
     "an HTML page", "download the raw file, not the page that shows it"},
};

constexpr Kind saved_model{
    is_saved_model, "a TensorFlow SavedModel",
    "freeze it into a GraphDef with convert_variables_to_constants_v2, or convert it with "
    "`python -m tf2onnx.convert --saved-model`"};

constexpr const char* export_from_pytorch =
    "load it in PyTorch and export the model with torch.onnx.export";
constexpr const char* export_from_keras =
    "load it in Keras and call model.export(path, format=\"onnx\")";

// The first that matches counts.
constexpr Kind other_formats[] = {
    saved_model,
    {[](Bytes bytes) { return text_starts_with(bytes, {"saved_model_schema_version"}); },
     saved_model.name, saved_model.advice},
    {[](Bytes bytes) {
       return text_starts_with(bytes, {"node {", "node{", "node: {", "library {", "versions {"});
     },
     "a TensorFlow GraphDef in text form",
     "write it as binary, with tf.io.write_graph(..., as_text=False)"},
    {[](Bytes bytes) { return text_starts_with(bytes, {"ir_version:"}); },
     "an ONNX model in text form", "write it as binary, with onnx.save(model, \"model.onnx\")"},
    {[](Bytes bytes) {
       return is_zip_with(bytes, "/data.pkl") || is_zip_with(bytes, "/archive_format") ||
              has_at(bytes, 2, "\x8A\x0A\x6C\xFC\x9C\x46");
     },
     "a PyTorch checkpoint", export_from_pytorch},
    {[](Bytes bytes) { return has_at(bytes, 4, "\0\0\0\0{"sv); },
     "a safetensors file, with weights but no graph",
     "export the model with `optimum-cli export onnx` or torch.onnx.export"},
    {[](Bytes bytes) { return bytes.starts_with("GGUF"); }, "a GGUF file, for llama.cpp",
     "export the original model with `optimum-cli export onnx`"},
    {[](Bytes bytes) { return has_at(bytes, 4, "TFL3"); }, "a TensorFlow Lite model",
     "convert it with `python -m tf2onnx.convert --tflite`"},
    {[](Bytes bytes) { return has_at(bytes, 4, "ORTM"); }, "a model in ONNX Runtime's own format",
     "use the .onnx file that it was made from"},
    {[](Bytes bytes) { return bytes.starts_with("\x89HDF"); }, "an HDF5 file, as Keras writes",
     export_from_keras},
    {[](Bytes bytes) { return is_zip_with(bytes, "model.weights.h5"); }, "a Keras model",
     export_from_keras},
    {[](Bytes bytes) { return bytes.starts_with("\x93NUMPY") || is_zip_with(bytes, ".npy"); },
     "NumPy data", "give it as an input, beside a model"},
    {[](Bytes bytes) { return bytes.size() > 1 && bytes[0] == '\x80' && bytes.back() == '.'; },
     "a Python pickle", "export the model to ONNX, as with torch.onnx.export or skl2onnx"},
    {is_zip, "a zip archive", "unpack it with `unzip`, and load the model inside"},
    {[](Bytes bytes) { return bytes.starts_with("\x1F\x8B"); }, "compressed with gzip",
     "unpack it with `gunzip` or `tar xf`"},
    {[](Bytes bytes) { return has_at(bytes, 257, "ustar"); }, "a tar archive",
     "unpack it with `tar xf`, and load the model inside"},
};

std::string explanation(const Kind& kind) { return cat("this is ", kind.name, "; ", kind.advice); }

std::optional<std::string> look_up(Bytes bytes, std::span<const Kind> kinds) {
  for (const Kind& kind : kinds)
    if (kind.matches(bytes)) return explanation(kind);
  return std::nullopt;
}

}  // namespace

std::optional<std::string> explain_failed_download(Bytes bytes) {
  return look_up(bytes, failed_downloads);
}

std::optional<std::string> explain_foreign(Bytes bytes) {
  const auto found = explain_failed_download(bytes);
  return found ? found : look_up(bytes, other_formats);
}

std::string explain_folder(const fs::path& folder) {
  std::error_code unreadable;
  for (const fs::path& file : fs::directory_iterator(folder, unreadable))
    if (file.stem() == "saved_model") return explanation(saved_model);
  return "this is a folder; give the model's file";
}

}  // namespace graft
