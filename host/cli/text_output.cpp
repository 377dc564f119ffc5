#include <iostream>
#include <ranges>

#include "console.h"
#include "output.h"
#include "tools/elements.h"

namespace graft::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

void print_table(const Table& rows, std::string_view prefix = "") {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line(prefix);
    for (size_t i = 0; i < row.size(); ++i)
      line.append(row[i]).append(widths[i] - row[i].size() + 2, ' ');
    std::ranges::replace(line, '\n', ' ');  // A name must not pass for a row of its own.
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

std::string fixed(double number, int decimals) {
  std::array<char, 64> digits{};
  const auto written =
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals);
  return {digits.begin(), written.ptr};
}

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fixed(seconds * 1e6, 2) + " us";
  return seconds < 1 ? fixed(seconds * 1e3, 2) + " ms" : fixed(seconds, 2) + " s";
}

std::string size_text(uintmax_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e4) return cat(bytes, " B");
  return size < 1e6 ? fixed(size / 1e3, 1) + " kB" : fixed(size / 1e6, 2) + " MB";
}

std::string first_elements(Tensor tensor) {
  if (is_map(tensor.dtype())) return tools::map_text(tensor);
  constexpr int64_t shown = 6;
  std::vector<std::string> items;
  for (int64_t i = 0; i < std::min(tensor.count(), shown); ++i)
    items.push_back(tools::element_text(tensor, i));
  if (tensor.count() > shown) items.emplace_back("...");
  return join(items);
}

std::string type_text(const ValueSignature& value) {
  if (!value.shape) return cat(value.dtype, " of any rank");
  std::vector<std::string> dimensions;
  for (const auto& [size, name] : *value.shape)
    dimensions.push_back(size >= 0 ? cat(size) : name.empty() ? "?" : name);
  return cat(value.dtype, dimensions);
}

std::string counts_text(const std::map<std::string, size_t>& counts) {
  std::vector<std::string> items;
  items.reserve(counts.size());
  for (const auto& [name, count] : counts) items.push_back(cat(count, ' ', name));
  return join(items);
}

void print_profile(const std::vector<BenchReport::NodeTime>& profile) {
  const double total = std::ranges::fold_left(
      profile | std::views::transform(&BenchReport::NodeTime::seconds), 0.0, std::plus());
  Table table{{"time", "share", "calls", "op", "executor", "node"}};
  for (const auto& [node, seconds, calls] : profile)
    table.push_back({duration_text(seconds), fixed(100 * seconds / total, 1) + '%', fixed(calls, 0),
                     node.op, node.executor, node.name});
  print_table(table);
}

Table signature_table(const Inspection& inspection) {
  Table table;
  for (const auto& input : inspection.inputs)
    table.push_back({"input", input.name, type_text(input)});
  for (const auto& output : inspection.outputs)
    table.push_back({"output", output.name, type_text(output)});
  return table;
}

Table pass_table(const std::vector<PassReport>& passes) {
  Table table{{"pass", "time", "rewrites"}};
  for (const PassReport& pass : passes) {
    table.push_back({pass.name, duration_text(pass.seconds), counts_text(pass.rewrites)});
    for (const std::string& note : pass.notes) table.push_back({"", "", note});
  }
  return table;
}

Table executor_table(const std::vector<NodeReport>& nodes) {
  std::map<std::string, std::map<std::string, size_t>> ops_by_executor;
  for (const NodeReport& node : nodes)
    ++ops_by_executor[node.executor.empty() ? "(none)" : node.executor][node.op];
  Table table{{"executor", "nodes"}};
  for (const auto& [executor, ops] : ops_by_executor) table.push_back({executor, counts_text(ops)});
  return table;
}

void print_wrapped(std::string_view label, const std::vector<std::string>& words) {
  constexpr size_t width = 100;
  if (words.empty()) return;
  std::string line = cat("  ", label, ':');
  for (const std::string& word : words) {
    if (line.size() + word.size() >= width) std::cout << std::exchange(line, "   ") << '\n';
    line += ' ' + word;
  }
  std::cout << line << '\n';
}

std::string counted(size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

void print_fault(const VerifyReport::Fault& fault) {
  Table table;
  if (!fault.executor.empty())
    table.push_back(
        {"FAULT", cat("executor \"", fault.executor, "\", in its kernel for ", fault.op)});
  else if (fault.rewrite > 0)
    table.push_back({"FAULT", cat("pass \"", fault.pass, "\", rule \"", fault.rule,
                                  "\", in its rewrite number ", fault.rewrite)});
  else
    table.push_back({"FAULT", fault.pass.empty() ? "the pipeline's executors"
                                                 : cat("pass \"", fault.pass, '"')});
  constexpr size_t most_names = 20;
  std::vector<std::string> names;
  for (const std::string& name : fault.nodes | std::views::take(most_names))
    names.push_back(cat('"', name, '"'));
  if (fault.nodes.size() > most_names) names.emplace_back("...");
  if (!names.empty()) table.push_back({"nodes", join(names)});
  table.push_back({"inputs", fault.inputs});
  table.push_back({"effect", fault.problem});
  if (fault.error)
    table.push_back(
        {"error", cat(tools::short_number(*fault.error), " of the output's size (RMS)")});
  print_table(table);
  std::cout << '\n';
  print_diff(fault.text);
}

}  // namespace

void print_text(const RunReport& report) {
  Table table;
  for (const auto& [name, array, file] : report.outputs) {
    const Tensor tensor = array.view();
    table.push_back({name, cat(tensor.dtype(), tensor.dims()),
                     file.empty() ? first_elements(tensor) : file.string()});
  }
  print_table(table);
}

void print_text(const BenchReport& report) {
  Table table{
      {"load", duration_text(report.load)},
      {"first result", duration_text(report.first_result)},
      {"peak memory", fixed(static_cast<double>(report.peak_memory) / (1 << 20), 1) + " MiB"},
      {"runs", cat(report.runs)},
      {"mean", duration_text(report.mean)}};
  for (const auto& [name, seconds] : report.percentiles)
    table.push_back({name, duration_text(seconds)});
  print_table(table);
  if (report.profile.empty()) return;
  std::cout << '\n';
  print_profile(report.profile);
}

void print_text(const ProjectReport& report) {
  for (const auto& file : report.files) std::cout << "wrote " << file.string() << '\n';
  std::cout << "\nnext:\n  cd " << report.folder << R"sh(
  cmake -B build -Dgraft_DIR="$(graft --cmake-dir)" && cmake --build build && ctest --test-dir build
  graft watch model.graft --pipeline pipeline.json --build "cmake --build build"
)sh";
}

void print_text(const SwapReport& report) {
  for (const auto& file : report.changed) std::cout << "changed " << file.string() << '\n';
  std::cout << "compiled in " << duration_text(report.seconds)
            << (report.first_pass.empty() ? ", with no pass affected"
                                          : cat(", from pass \"", report.first_pass, '"'))
            << ": " << report.nodes << (report.nodes == 1 ? " node\n" : " nodes\n");
  if (report.diff) std::cout << (report.diff->empty() ? "the graph is the same\n" : *report.diff);
}

void print_text(const TrialReport& report) {
  std::cout << (report.difference.empty() ? "check: the outputs match the reference"
                                          : "check FAILED: " + report.difference)
            << '\n';
  for (const std::string& note : report.notes) std::cout << "note: " << note << '\n';
  std::cout << "time: " << duration_text(report.seconds) << " a run"
            << (report.seconds_before > 0 ? ", was " + duration_text(report.seconds_before) : "")
            << "\n\n";
}

void print_text(const TestReport::Case& result) {
  std::cout << (result.failure ? "FAIL " : "ok   ") << result.folder.string();
  if (result.failure) std::cout << ": " << *result.failure;
  std::cout << '\n' << std::flush;
}

void print_text(const TestReport& report) {
  std::cout << report.passed << " passed, " << report.failed << " failed\n";
}

void print_text(const CheckReport::Op& op) {
  if (!op.failure) {
    std::cout << "ok   " << op.name << ": " << op.graphs << " graphs, " << op.runs << " runs\n";
  } else {
    std::cout << "FAIL " << op.name << ": " << op.failure->error << '\n' << op.failure->graph;
    if (!op.failure->shapes.empty())
      std::cout << "with --shape " << join(op.failure->shapes, " --shape ") << '\n';
  }
  std::cout << std::flush;
}

void print_text(const CheckReport& report) {
  std::cout << report.executor << ": " << report.ops.size() - report.failed << " ops passed, "
            << report.failed << " failed\n";
}

void print_text(const OptimizeReport& report) {
  std::map<std::string, std::pair<size_t, size_t>> counts;
  for (const auto& [op, count] : report.before.ops) counts[op].first = count;
  for (const auto& [op, count] : report.after.ops) counts[op].second = count;
  Table table{{"op", "before", "after"}};
  size_t before = 0, after = 0;
  for (const auto& [op, count] : counts) {
    table.push_back({op, cat(count.first), cat(count.second)});
    before += count.first;
    after += count.second;
  }
  table.push_back({"all nodes", cat(before), cat(after)});
  table.push_back({"size", size_text(report.before.bytes), size_text(report.after.bytes)});
  print_table(table);

  std::cout << '\n';
  if (report.compared_runs == 0) {
    std::cout << "did not compare it with the original: " << report.why_not_compared << '\n';
  } else {
    std::cout << "agrees with the original in " << report.compared_runs
              << (report.compared_runs == 1 ? " run\n" : " runs\n");
  }
  for (const auto& file : report.written) std::cout << "wrote " << file.string() << '\n';
}

// The tables are comments, so that all of the output is a model in the text form.
void print_text(const Inspection& inspection) {
  print_table(signature_table(inspection), "// ");
  std::cout << inspection.text << (inspection.text.ends_with('\n') ? "" : "\n");
  print_table(pass_table(inspection.passes), "// ");
  std::cout << "//\n";
  print_table(executor_table(inspection.nodes), "// ");
  const char* gap = "//\n";
  for (const NodeReport& node : inspection.nodes)
    if (!node.why.empty())
      std::cout << std::exchange(gap, "") << "// " << node.op << ": " << node.why << '\n';
}

void print_diff(std::string_view diff) {
  for (const auto part : std::views::split(diff, '\n')) {
    const std::string_view line(part);
    if (line.empty()) continue;
    if (line[0] != ' ') set_colour(line[0] == '+' ? "32" : "31");
    std::cout << line;
    if (line[0] != ' ') set_colour("0");
    std::cout << '\n';
  }
}

void print_text(const VerifyReport& report) {
  Table table;
  for (const std::string& inputs : report.inputs) table.push_back({"inputs", inputs});
  print_table(table);
  table.clear();
  for (const auto& [name, count, result] : report.passes)
    table.push_back({"pass", name, counted(count, "rewrite"), result});
  for (const auto& [name, count, result] : report.executors)
    table.push_back({"executor", name, counted(count, "node"), result});
  std::cout << '\n';
  print_table(table);
  if (!table.empty()) std::cout << '\n';
  for (const std::string& note : report.notes) std::cout << "note: " << note << '\n';
  if (report.fault) {
    print_fault(*report.fault);
  } else {
    std::cout << "agrees with the reference in " << counted(report.inputs.size(), "run") << '\n';
  }
  if (const auto& reduced = report.reduced)
    std::cout << "\nreduced to " << counted(reduced->nodes, "node") << "; replay it with\n  "
              << reduced->replay << '\n';
}

void print_text(const ViewReport& report) {
  if (!report.why_not_timed.empty())
    std::cerr << "note: the page has no times: " << report.why_not_timed << '\n';
  std::cout << "wrote " << report.file.string() << '\n';
}

void print_text(const std::vector<PassDiff>& diffs) {
  if (diffs.empty()) std::cout << "No pass changes the graph.\n";
  for (const auto& [pass, rewrites, diff] : diffs) {
    std::cout << "== " << pass << ": " << (rewrites.empty() ? "types" : counts_text(rewrites))
              << '\n';
    print_diff(diff);
  }
}

void print_text(const std::vector<PartReport>& parts) {
  if (parts.empty()) std::cout << "No plugins were found.\n";
  for (const PartReport& part : parts) {
    std::cout << part.kind << ' ' << part.name << ": " << part.summary << '\n';
    print_wrapped("library", {part.library});
    std::vector<std::string> options;
    options.reserve(part.options.size());
    for (const auto& [name, value] : part.options) options.push_back(cat(name, '=', value));
    print_wrapped("options", options);
    print_wrapped("needs", part.needs);
    print_wrapped("establishes", part.establishes);
    print_wrapped("destroys", part.destroys);
    print_wrapped("ops", part.ops);
  }
}

}  // namespace graft::cli
