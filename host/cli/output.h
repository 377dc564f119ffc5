// Reports on standard output: for people, or with --json for programs.
#pragma once

#include <graft/check.h>
#include <graft/plugins.h>

#include "commands.h"
#include "verify/verify.h"
#include "watch/watch.h"

namespace graft::cli {

void print_text(const RunReport& report);
void print_text(const BenchReport& report);
void print_text(const ProjectReport& report);
void print_text(const SwapReport& report);
void print_text(const TrialReport& report);
void print_text(const TestReport::Case& result);
void print_text(const TestReport& report);  // The closing line only.
void print_text(const CheckReport::Op& op);
void print_text(const CheckReport& report);  // The closing line only.
void print_text(const OptimizeReport& report);
void print_text(const Inspection& inspection);
void print_text(const VerifyReport& report);
void print_text(const ViewReport& report);
void print_text(const std::vector<PassDiff>& diffs);
void print_text(const std::vector<PartReport>& parts);

void print_json(const RunReport& report);
void print_json(const BenchReport& report);
void print_json(const ProjectReport& report);
// These three take one line each.
void print_json(const SwapReport& report);
void print_json(const TrialReport& report);
void print_json_error(const std::string& error);
void print_json(const TestReport& report);
void print_json(const CheckReport& report);
void print_json(const OptimizeReport& report);
void print_json(const Inspection& inspection);
void print_json(const VerifyReport& report);
void print_json(const ViewReport& report);
void print_json(const std::vector<PassDiff>& diffs);
void print_json(const std::vector<PartReport>& parts);

// What ir::diff gives, in colour on a terminal.
void print_diff(std::string_view diff);

// In the Trace Event Format, which Perfetto opens.
std::string trace_json(const std::vector<TraceEvent>& events);

}  // namespace graft::cli
