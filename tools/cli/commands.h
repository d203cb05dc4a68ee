// The subcommands. main.cpp fills each struct from the command line and calls `execute`, which throws on
// failure.
#pragma once

#include <cubefold/reduce/check.h>
#include <cubefold/reduce/inspect.h>
#include <cubefold/reduce/reduce.h>

#include "bench/random_cases.h"
#include "bench/survey.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cubefold::cli {

/// The flags that describe a reduction, apart from its input.
struct RequestFlags {
  std::string operation;
  OperationParameters parameters;
  Options options;
  /// --out-dtype: the type of the first result, whether that is a value or an index.
  std::optional<Type> result_type;
  std::optional<std::int64_t> segment_size;
  bool is_scan = false;
  Scan scan;
  std::optional<std::int64_t> key_size;
};
Request make_request(const RequestFlags& flags, const std::vector<TensorSpec>& inputs);
/// Whether the keys are the operation's own input, and not one that follows it.
bool groups_keys(const Request& request);
/// Whether a file, by that ending or by being there, stands in place of the operation.
bool names_file(const RequestFlags& flags, std::string_view ending);

/// The flags that describe inputs with no data. Each gives one item for all the inputs, or one for each.
struct SpecFlags {
  std::optional<std::vector<Type>> type;
  std::optional<std::vector<Extents>> shape;
  std::vector<Extents> strides;
  /// How many segments there are, and what bounds them: offsets, or begins and ends.
  std::optional<std::int64_t> segments;
  Type offset_type = i64;
  bool has_bounds = false;
  /// How many rows are gathered.
  std::optional<std::int64_t> gathered;
  /// Of the keys, and of the indices to gather.
  Type key_type = i64;
  bool are_grouped = false;
};
Request make_request(const RequestFlags& flags, const SpecFlags& inputs);

/// The named device, or the best.
Device& choose_device(const std::optional<std::string>& name);

struct DevicesCommand {};

struct RunCommand {
  RequestFlags request;
  std::vector<std::string> inputs;
  std::optional<std::string> offsets, begins, ends;
  std::optional<std::string> keys, key_offsets, gather, weights, where, into;
  std::optional<std::string> device;
  std::vector<std::string> outputs;
  std::optional<std::string> indices;
};

struct CheckCommand {
  std::string operation;
  OperationParameters parameters;
  std::optional<std::vector<Type>> types;
  CheckOptions options;
};

struct DumpCommand {
  RequestFlags request;  ///< Its operation may be the path of an IR file.
  SpecFlags input;
  std::optional<std::string> target;
  DumpOptions options;
  std::optional<std::string> output;  ///< A file, or a folder if it ends in a slash.
};

struct BenchCommand {
  std::string cases;
  std::optional<std::string> device;
  std::vector<std::string> families;
  std::string strategy;
  bool sweep = false;
  bool batch_invariant = false;
  bool overheads = false;
  bool first_calls = false;
  std::optional<std::string> cupti_library;
  std::int64_t most_checked = max_elements;
  bool json = false;
};

struct RandomCasesCommand {
  bench::RandomCases wanted;
};

struct FitCommand {
  std::string timings;
  std::optional<std::string> device;  ///< Without one, the timings are read and not measured.
  std::optional<std::string> cases, weights;
  bench::Survey survey;
};

struct TuneCommand {
  RequestFlags request;  ///< Its operation may be the path of a list of cases.
  SpecFlags input;
  std::optional<std::string> device;
  bool json = false;
};

struct CacheListCommand {
  bool json = false;
};
struct CacheExportCommand {
  std::string file;
};
struct CacheImportCommand {
  std::string file;
};
struct CacheClearCommand {};

struct DemoCommand {
  std::optional<std::string> device;
};

void execute(const DevicesCommand& command);
void execute(const RunCommand& command);
void execute(const CheckCommand& command);
void execute(const DumpCommand& command);
void execute(const TuneCommand& command);
void execute(const CacheListCommand& command);
void execute(const CacheExportCommand& command);
void execute(const CacheImportCommand& command);
void execute(const CacheClearCommand& command);
void execute(const BenchCommand& command);
void execute(const RandomCasesCommand& command);
void execute(const FitCommand& command);
void execute(const DemoCommand& command);

}  // namespace cubefold::cli
