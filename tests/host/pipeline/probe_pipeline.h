// Pipelines made of the parts in probe.cpp.
#pragma once

#include <gmock/gmock.h>

#include <cstring>

#include "pipeline/pipeline.h"
#include "support/testing.h"

namespace graft::testing {

inline Pipeline load_json(const std::string& json) {
  return load_pipeline(write_file("acme.json", json).string(), {PROBE_FOLDER});
}

inline void expect_refused(const std::string& json, const std::string& message) {
  EXPECT_THAT(error_of([&] { load_json(json); }), ::testing::HasSubstr(message)) << json;
}

// As in "a (b c)", for probe.a and then a repeat of probe.b and probe.c.
inline std::string outline(const std::vector<PassEntry>& passes) {
  std::vector<std::string> items;
  items.reserve(passes.size());
  for (const auto& [pass, repeat] : passes)
    items.push_back(pass.part ? std::string(pass.part->part.name).substr(strlen("probe."))
                              : cat('(', outline(repeat), ')'));
  return join(items, " ");
}

}  // namespace graft::testing
