// cubefold fit: its file of timings, its search and its report.
#include "bench/fit.h"

#include <cubefold/reduce/explain.h>

#include "io/files.h"
#include "io/text.h"
#include "support/errors.h"
#include "tools/sandbox.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace cubefold::test {
namespace {

using bench::Use;

std::string project_file(const char* from_bench) {
  return io::read_text(std::filesystem::path(CUBEFOLD_CASES).replace_filename(from_bench));
}

/// The first of the stored random requests that start aligned, as all_plans assumes.
bench::Timings some_timings(std::size_t count) {
  static const bench::Timings stored = bench::parse_timings(project_file("h100_timings.tsv"), "stored");
  bench::Timings some{stored.device};
  for (const bench::TimedRequest& timed : stored.requests) {
    if (timed.use != Use::Listed && timed.request.input.offset == 0 && some.requests.size() < count)
      some.requests.push_back(timed);
  }
  return some;
}

bench::Weights weights_in(std::string_view header) {
  bench::Weights weights{};
  std::size_t next = 0;
  for (const std::string_view line : io::split(header, "\n")) {
    if (line.starts_with("double "))
      weights.at(next++) = io::parse_real(io::split(line, "=;")[1], "a weight");
  }
  return weights;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

const std::string small_file =
    "device\tA GPU\tsm_90\t132\t2048\t3352.32\n"
    "\n"
    "fitted\tsum\tf32\t4096x1024\t-\t1\t-\n"
    "cube-parallel-t256-c256-v4-u1\t9.5\n"
    "plane-parallel-t32-c128-v4-u4\t8.25\n"
    "\n"
    "end\n";

TEST_CASE("fit reports the held-out regret of the library's own choices, and of the weights that it saves") {
  const bench::Timings timings = some_timings(60);
  std::vector<double> regrets;
  double product = 1;
  for (const auto& [use, request, microseconds] : timings.requests) {
    if (use != Use::HeldOut) continue;
    std::vector<double> ranked;
    for (const std::string& plan : all_plans(timings.device, bench::request_of(request, "inferred"))) {
      if (microseconds.contains(plan)) ranked.push_back(microseconds.at(plan));
    }
    product *= regrets.emplace_back(ranked.at(0) / std::ranges::min(std::views::values(microseconds)));
  }
  std::ranges::sort(regrets);
  const auto count = static_cast<double>(regrets.size());
  const double percentile = regrets.at(static_cast<std::size_t>(std::ceil(0.95 * count)) - 1);

  const Sandbox box;
  box.write("timings.tsv", to_text(timings));
  const std::string report = box.output("fit timings.tsv --weights new.h");
  INFO(report);
  CHECK(contains(report, "60 requests on NVIDIA H100"));
  CHECK(contains(report, fmt::format("held-out  built-in  {:5} {:7.3f} {:7.3f} {:7.3f}", regrets.size(),
                                     std::pow(product, 1 / count), percentile, regrets.back())));
  const bench::Regret saved = regret(timings, Use::HeldOut, weights_in(box.read("new.h")));
  CHECK(contains(report, fmt::format("held-out  refitted  {:5} {:7.3f}", regrets.size(), saved.mean)));
}

TEST_CASE("the fitter wins back most of what spoiled weights lose, on requests that it did not see") {
  const bench::Timings timings = some_timings(240);
  bench::Weights spoiled = bench::built_in_weights;
  for (std::size_t i = 0; i < spoiled.size(); ++i) spoiled[i] *= i % 2 == 0 ? 0.05 : 20;
  const double usual = regret(timings, Use::HeldOut, bench::built_in_weights).mean;
  const double before = regret(timings, Use::HeldOut, spoiled).mean;
  const double after = regret(timings, Use::HeldOut, fit(timings, spoiled)).mean;
  CHECK(before > usual + 0.1);
  CHECK(after - usual < (before - usual) / 3);
}

TEST_CASE("the times of held-out requests do not move the weights") {
  bench::Timings timings = some_timings(12);
  const bench::Weights first = fit(timings);
  CHECK(first != bench::built_in_weights);
  for (bench::TimedRequest& timed : timings.requests) {
    for (auto& [plan, time] : timed.microseconds) time = timed.use == Use::HeldOut ? 1 / time : time;
  }
  CHECK(fit(timings) == first);
}

TEST_CASE("a saved header differs from gpu_weights.h in its values alone") {
  const std::string header = project_file("../../reduce/routines/dense/gpu_weights.h");
  CHECK(weights_in(header) == bench::built_in_weights);
  bench::Weights changed = bench::built_in_weights;
  changed.front() = 0.000012;
  changed.back() = 340000;
  const std::string saved = bench::weights_header(changed);
  CHECK(weights_in(saved) == changed);
  const auto words = [](std::string text) {
    std::erase_if(text, [](char c) { return contains("0123456789.e+-", {&c, 1}); });
    return text;
  };
  CHECK(words(saved) == words(header));
}

TEST_CASE("timings read alike however they were saved") {
  for (const std::string& file : {small_file, "\xEF\xBB\xBF" + replaced(small_file, "\n", "\r\n"),
                                  "\n# a note\n" + replaced(small_file, "\n", "\t\n \n\n"),
                                  replaced(replaced(small_file, "\n\n", "\n"), "end\n", "end")}) {
    CHECK(to_text(bench::parse_timings(io::read_text(Sandbox().write("t.tsv", file)), "t.tsv")) ==
          small_file);
  }
}

TEST_CASE("damaged timings are refused in one line, which says where and why") {
  const Sandbox box;
  const auto check = [&](std::string_view from, std::string_view to,
                         std::initializer_list<std::string_view> words) {
    box.write("t.tsv", replaced(small_file, from, to));
    box.check_refused("fit t.tsv", words);
  };
  check(small_file, "", {"t.tsv is cut short"});
  check("25\n\nend\n", "", {"t.tsv is cut short"});
  check("end\n", "end\nend\n", {"t.tsv:8", "nothing may follow"});
  check("device", "family", {"t.tsv:1", "not timings"});
  check("sm_90", "cpu", {"t.tsv:1", "not a GPU"});
  check("\t132", "\t0", {"t.tsv:1", "multiprocessors is 0"});
  check("fitted", "fited", {"t.tsv:3", "expected a request"});
  check("f32", "f33", {"t.tsv:3: unknown type", "f33"});
  check("\t1\t-", "\t2\t-", {"t.tsv:3", "axis"});
  check("sum\tf32\t4096x1024\t-\t1\t-", "topk\tf32\t4096x1024\t-\t1\t4", {"t.tsv:3", "not a dense"});
  check("\t9.5", " 9.5", {"t.tsv:4", "between tabs"});
  check("9.5", "9,5", {"t.tsv:4", "9,5"});
  check("9.5", "-1", {"t.tsv:4", "above 0"});
  check("-c256", "-x256", {"t.tsv:4", "x256"});
  check("-c256", "-c128", {"t.tsv:4", "cannot serve"});
  check("cube-parallel-t256-c256-v4-u1", "plane-parallel-t32-c128-v4-u4", {"t.tsv:5", "already"});
  check("end", "listed\tsum\tf32\t8\t-\t0\t-\nend", {"t.tsv:8", "no times"});
  check("fitted", "held-out", {"no request to fit"});
}

TEST_CASE(
    "fit measures the listed dense cases and random ones, and gives the same report again from its file") {
  const Sandbox box;
  box.write("cases.tsv",
            "family\top\tdtype\tshape\tview\taxes\tparam\n"
            "a\ttopk\tf32\t4x50\t-\t1\t2\n"
            "a\tmasked_mean\tf32,bool\t4x50\t-\t1\t-\n");
  const std::string report = box.output(
      "fit t.tsv --measure sim --cases cases.tsv --count 3 --min-bytes 100 --max-bytes 1000 --plans 4");
  std::vector<Use> uses;
  for (const bench::TimedRequest& timed : bench::parse_timings(box.read("t.tsv"), "t.tsv").requests)
    uses.push_back(timed.use);
  CHECK(uses == std::vector{Use::Listed, Use::Fitted, Use::Fitted, Use::HeldOut});
  CHECK(box.output("fit t.tsv") == report);

  box.check_refused("fit t.tsv --measure cpu", {"not a GPU"});
  box.check_refused("fit t.tsv --measure sim --plans 1", {"--plans is 1"});
  box.check_refused("fit t.tsv --count 3", {"--measure"});
}

}  // namespace
}  // namespace cubefold::test
