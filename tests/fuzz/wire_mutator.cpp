// Mutates protobuf messages without their schema: whatever parses as a message is taken for one.

#include <cmath>
#include <cstring>
#include <limits>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "harness.h"

namespace graft::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t number;
  Wire wire;
  std::string payload;  // Without its length.
};

// Empty if it is no message.
std::vector<Field> parse(std::string_view message) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.wire == Wire::length_delimited) {
        field.payload = reader.get_string();
      } else {
        const char* start = reader.data().data();
        reader.skip();
        field.payload.assign(start, reader.data().data());
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string varint(uint64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, number);
  return bytes;
}

std::string serialize(const std::vector<Field>& fields) {
  std::string message;
  for (const auto& [number, wire, payload] : fields) {
    message += varint(uint64_t{number} << 3 | static_cast<uint32_t>(wire));
    if (wire == Wire::length_delimited) message += varint(payload.size());
    message += payload;
  }
  return message;
}

template <class Number>
void overwrite_one(std::string& numbers, Number number, Random& random) {
  if (numbers.size() < sizeof(Number)) return;
  const size_t index = random() % (numbers.size() / sizeof(Number));
  std::memcpy(&numbers[index * sizeof(Number)], &number, sizeof(Number));
}

// Bytes may be a name, packed varints, or the elements of a tensor.
void mutate_payload(Field& field, Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float floats[] = {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(),
                              Limits::max(),       Limits::min(),      0.5F};
  std::string& payload = field.payload;
  const int64_t integer = telling_integer(random);
  if (field.wire == Wire::varint) {
    payload = varint(integer);
  } else if (field.wire != Wire::length_delimited || one_in(5, random)) {
    overwrite_one(payload, one_in(2, random) ? pick(floats, random) : integer, random);
  } else if (one_in(2, random) && payload.size() % 4 == 0) {
    if (one_in(3, random)) return overwrite_one(payload, static_cast<int32_t>(integer), random);
    overwrite_one(payload, integer, random);
  } else if (one_in(2, random)) {
    payload.replace(random() % (payload.size() + 1), 1, varint(integer));
  } else {
    payload = mutate_bytes(payload);
  }
}

// A long field holds more to change, but the short ones beside it say what it means.
size_t pick_field(const std::vector<Field>& fields, Random& random) {
  std::vector<double> weights;
  weights.reserve(fields.size());
  for (const Field& field : fields) weights.push_back(std::sqrt(field.payload.size() + 1));
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
}

}  // namespace

std::string mutate_message(std::string_view input, std::string_view donor, Random& random) {
  std::vector<Field> fields = parse(input);
  if (fields.empty()) return mutate_bytes(input);
  const auto field = fields.begin() + static_cast<ptrdiff_t>(pick_field(fields, random));

  // The donor's field of the same number is of the same type.
  std::vector<Field> gifts = parse(donor);
  const Field any_gift = gifts.empty() ? *field : pick(gifts, random);
  std::erase_if(gifts, [&](const Field& gift) { return gift.number != field->number; });
  const Field gift = gifts.empty() ? *field : pick(gifts, random);

  const bool is_message = field->wire == Wire::length_delimited && !parse(field->payload).empty();
  if (is_message && !one_in(8, random)) {
    field->payload = mutate_message(field->payload, gift.payload, random);
  } else if (!is_message && one_in(2, random)) {
    mutate_payload(*field, random);
  } else {
    switch (random() % 4) {
      case 0: fields.erase(field); break;
      case 1: fields.insert(field, one_in(2, random) ? gift : any_gift); break;
      default: *field = gift;
    }
  }
  return serialize(fields);
}

}  // namespace graft::fuzz
