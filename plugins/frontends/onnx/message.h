// A protobuf message being written. It borrows large fields, so weights are never copied.
#pragma once

#include <ostream>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "common/wire_fields.h"

namespace graft::onnx {

class Message {
 public:
  Message& integer(uint32_t field, int64_t value) {
    writer().add_int64(field, value);
    return *this;
  }
  Message& real(uint32_t field, float value) {
    writer().add_float(field, value);
    return *this;
  }
  Message& bytes(uint32_t field, std::string_view value) {
    start(field, value.size()).append(value);
    return *this;
  }
  // The bytes must outlive the message.
  Message& borrowed(uint32_t field, std::string_view value) {
    start(field, value.size());
    pieces_.back().borrowed = value;
    pieces_.emplace_back();
    return *this;
  }
  Message& message(uint32_t field, const Message& inner) {
    start(field, inner.size()).append(inner.pieces_[0].own);
    pieces_.back().borrowed = inner.pieces_[0].borrowed;
    pieces_.insert(pieces_.end(), inner.pieces_.begin() + 1, inner.pieces_.end());
    return *this;
  }
  // Takes over the fields of an encoded message, but for some.
  Message& copy(std::string_view encoded, std::initializer_list<uint32_t> except = {}) {
    for (protozero::pbf_reader reader(encoded.data(), encoded.size()); reader;) {
      const char* first = reader.data().data();
      reader.next();
      const bool is_wanted = !std::ranges::contains(except, reader.tag());
      reader.skip();
      if (is_wanted) pieces_.back().own.append(first, reader.data().data());
    }
    return *this;
  }

  size_t size() const {
    size_t total = 0;
    for (const auto& [own, borrowed] : pieces_) total += own.size() + borrowed.size();
    return total;
  }
  std::string encoded() const {
    std::string all;
    for (const auto& [own, borrowed] : pieces_) all.append(own).append(borrowed);
    return all;
  }
  void write(std::ostream& stream) const {
    for (const auto& [own, borrowed] : pieces_) stream << own << borrowed;
  }

 private:
  struct Piece {
    std::string own;
    std::string_view borrowed;
  };

  protozero::pbf_writer writer() { return protozero::pbf_writer(pieces_.back().own); }
  // A length is encoded as an integer is, under another wire type.
  std::string& start(uint32_t field, size_t length) {
    std::string& own = pieces_.back().own;
    const size_t tag = own.size();
    writer().add_uint64(field, length);
    own[tag] |= static_cast<char>(protozero::pbf_wire_type::length_delimited);
    return own;
  }

  std::vector<Piece> pieces_{1};  // The last one borrows nothing.
};

// The fields with this number that hold strings or messages.
inline std::vector<std::string_view> all_fields(std::string_view encoded, uint32_t number) {
  std::vector<std::string_view> found;
  for (Fields fields(encoded); fields.next();) {
    if (fields.number() == number) {
      found.push_back(fields.bytes());
    } else {
      fields.skip();
    }
  }
  return found;
}

// Follows field numbers into nested messages; empty if one is missing.
inline std::string_view field_at(std::string_view encoded, std::initializer_list<uint32_t> path) {
  for (const uint32_t number : path) {
    const auto found = all_fields(encoded, number);
    encoded = found.empty() ? std::string_view() : found.back();
  }
  return encoded;
}

}  // namespace graft::onnx
