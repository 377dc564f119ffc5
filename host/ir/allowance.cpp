#include "ir/allowance.h"

#include <cstring>

#include "ir/ir.h"
#include "system/buffer.h"

namespace graft::ir {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

size_t bytes_of(std::span<const GraftString> texts) {
  size_t bytes = texts.size_bytes();
  for (const GraftString& text : texts) bytes += text.size;
  return bytes;
}

size_t bytes_of(const GraftTensor& tensor) {
  const size_t bytes = checked_byte_size(tensor);
  const Tensor view(&tensor);
  return view.dtype() == DType::string && tensor.data ? bytes_of(view.span<GraftString>()) : bytes;
}

size_t bytes_of(const GraftAttribute& attribute) {
  if (attribute.kind == GRAFT_ATTRIBUTE_STRING || attribute.kind == GRAFT_ATTRIBUTE_STRINGS)
    return bytes_of({static_cast<const GraftString*>(attribute.items), attribute.count});
  return attribute.count * sizeof(int64_t);
}

}  // namespace

Allowance Allowance::renewed() const {
  Allowance fresh;
  fresh.add_file(file_bytes_);
  return fresh;
}

void Allowance::spend_on(const GraftNodeInfo& node) {
  const size_t limit = 256 * (mebibyte + file_bytes_);
  const size_t name = node.name ? std::strlen(node.name) : 0;
  const size_t ports = node.input_count + std::min(node.output_count, limit);
  node_bytes_ += sizeof(Node) + 2 * name + ports * (sizeof(Value) + name);
  for (const GraftAttribute& attribute : std::span(node.attributes.items, node.attributes.count))
    node_bytes_ += sizeof(Attribute) + bytes_of(attribute);
  require(node_bytes_ <= limit, "the model unfolds to more than ", limit / mebibyte,
          " MiB of nodes, the limit for a file of its size");
}

void Allowance::spend_on(const GraftTensor& constant) {
  const size_t limit = 4096 * mebibyte + 16 * file_bytes_;
  constant_bytes_ += sizeof(Value) + bytes_of(constant);
  require(constant_bytes_ <= limit, "the model unfolds to more than ", limit / mebibyte,
          " MiB of constants, the limit for a file of its size");
}

void Allowance::require_folding_left(const std::string& pass) {
  const auto [bytes, seconds] = folding_[pass];
  const size_t most_bytes = 1024 * mebibyte + 64 * file_bytes_;
  const size_t most_seconds = 5 + file_bytes_ / (4 * mebibyte);
  require(bytes < most_bytes && seconds < static_cast<double>(most_seconds),
          "computing constants has taken ", most_bytes / mebibyte, " MiB or ", most_seconds,
          " s, the limit for a file of this size");
}

void Allowance::spend_on_folding(const std::string& pass, double seconds) {
  folding_[pass].seconds += seconds;
}

void Allowance::spend_on_folding(const std::string& pass, const GraftTensor& result) {
  folding_[pass].bytes += bytes_of(result);
}

}  // namespace graft::ir
