// Walks the fields of a protobuf message, checking the wire type of each one that is read.
#pragma once

#include <graft/error.h>

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace graft {

class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  void skip() { reader_.skip(); }
  uint32_t number() const { return reader_.tag(); }
  bool is_integer() const { return reader_.wire_type() == Wire::varint; }

  int64_t integer() {
    expect(Wire::varint);
    return reader_.get_int64();
  }

  std::string_view bytes() {
    expect(Wire::length_delimited);
    const auto view = reader_.get_view();
    return {view.data(), view.size()};
  }

  // Visits one item of a repeated integer field or, if the field is packed, many.
  template <class Visit>
  void integers(const Visit& visit) {
    if (!is_packed()) return visit(integer());
    for (const int64_t item : reader_.get_packed_int64()) visit(item);
  }

  // The bytes of one float or double or, if the field is packed, of many.
  template <class Real>
  std::string_view reals() {
    if (is_packed()) {
      const std::string_view items = bytes();
      require(items.size() % sizeof(Real) == 0, "a list of floats ends in the middle of one");
      return items;
    }
    expect(sizeof(Real) == 4 ? Wire::fixed32 : Wire::fixed64);
    const char* item = reader_.data().data();
    skip();
    return {item, sizeof(Real)};
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }
  void expect(Wire wire) const {
    require(reader_.wire_type() == wire, "field ", number(), " has the wrong wire type");
  }

  protozero::pbf_reader reader_;
};

}  // namespace graft
