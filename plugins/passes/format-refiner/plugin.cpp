// %r = Relu(%x)           %r: {NCHW} = Relu(%x: {NCHW})
// %y = Conv(%r, %w)  =>   %y: {NCHW} = Conv(%r, %w: {OIHW})
#include <graft/pass.h>

#include "common/format_map.h"

namespace graft::formats {
namespace {

constexpr size_t min_image_rank = 4;

void refine_formats(const PassRun& run) {
  FormatMap formats(run.graph());
  formats.spread();

  const std::string fallback(run.options().text("default_format"));
  if (fallback.size() >= min_image_rank) {
    for (const Value input : run.graph().arguments())
      if (formats.format_of(input).empty()) formats.offer(input, fallback);
    formats.spread();
  }

  for (const std::string& note : formats.conflicts()) run.report(note);
  run.rewrite("label", run.graph(), [&](Rewriter&) {
    const std::vector<Value> values = formats.newly_labelled();
    for (const Value value : values) Rewriter::set_format(value, formats.format_of(value));
    return !values.empty();
  });
}

}  // namespace
}  // namespace graft::formats

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "format-refiner",
                           .summary = "Spreads formats from the ops that state them",
                           .run = graft::formats::refine_formats,
                           .options = {{"default_format", std::string_view()}},
                           .establishes = {"formats-refined"}});
}
