// valijson's adapter for nlohmann/json.
#pragma once

#include <nlohmann/json.hpp>

// Copying one of these asks whether it converts to JSON, while its iterators are still incomplete.
// In libstdc++ that is an error, unless the answer is given first.
namespace valijson::adapters {
class NlohmannJsonArray;
class NlohmannJsonObject;
}  // namespace valijson::adapters

template <>
struct nlohmann::adl_serializer<valijson::adapters::NlohmannJsonArray> {};
template <>
struct nlohmann::adl_serializer<valijson::adapters::NlohmannJsonObject> {};

#include <valijson/adapters/nlohmann_json_adapter.hpp>
