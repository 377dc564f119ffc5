// Tensors whose bytes lie in other files.
#pragma once

#include <filesystem>

#include "proto.h"

namespace graft::onnx {

class ExternalData {
 public:
  // Finds `size` bytes where a tensor's entries say, which must be within the model's folder.
  ExternalData(const std::string& model_path, const proto::Entries& entries, size_t size);

  void read_into(std::byte* destination) const;

 private:
  std::filesystem::path file_;
  size_t offset_;
  size_t size_;
};

}  // namespace graft::onnx
