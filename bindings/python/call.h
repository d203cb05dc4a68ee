// One reduction called from Python.
#pragma once

#include <cubefold/reduce/reduce.h>

#include "arrays.h"
#include "initial.h"

namespace cubefold::python {

enum class Step : std::uint8_t { Whole, ToStates, MergeStates, FinishStates };

/// The handles are as the caller passed them, and may be None.
struct Call {
  std::string_view name;
  OperationParameters parameters = {};
  std::span<const nb::handle> inputs = {};
  nb::handle axis = Py_None;
  bool keepdims = false;
  nb::handle dtype = Py_None;  ///< That of the indices, for an operation that gives nothing else.
  nb::handle index_dtype = Py_None;
  nb::handle out = Py_None;  ///< An array, or a tuple with one for each result.
  nb::handle strategy = Py_None;
  bool batch_invariant = false;

  std::optional<Segments> segments = {};
  bool validate = false;

  Step step = Step::Whole;
  nb::handle elements = Py_None;  ///< The dtype that states were made from.
  std::int64_t first_index = 0;
  std::span<const double> scalars = {};

  std::optional<Scan> scan = {};
  bool include_initial = false;  ///< For a forward, inclusive scan with one result.

  // These are as in Options.
  std::optional<Keys> keys = {};
  bool gather = false;
  bool weights = false;
  std::optional<double> fill = {};
  bool into_output = false;
  bool allow_atomics = false;
  bool where = false;
  std::optional<double> initial = {};

  Access access = Access::Read;  ///< To the inputs.
  bool counts_groups = false;    ///< The keys are grouped, and their offsets tell their size.
};

/// Bytes that tell apart calls which differ in more than their arrays and the values of their scalars.
std::string fingerprint_of(const Call& call);

/// Gives an array, or a tuple of them if there are several results. A warm call runs no Python code for NumPy
/// and PyTorch. Other threads run while it prepares, compiles and reduces.
nb::object run(const Call& call, std::string_view fingerprint);

/// Waits for the stream that a call on this array would use, and throws any error that was deferred on it.
void synchronize(nb::handle array);

/// What is worked out once for all the calls that differ only in their arrays' addresses.
struct Prepared {
  Device& device;
  Reduction reduction;
  std::vector<ArrayMaker> makers;  ///< None if the caller gives the outputs.
  bool is_brief = false;           ///< Done sooner than the GIL changes hands.
  bool has_run = false;
  std::optional<Initial> initial = {};  ///< With it, `reduction` writes the rest of the output.
};

// The two halves of run(), for a caller that tells its calls apart by itself.
Prepared prepare(const Call& call);
/// Takes the inputs and then any outputs, with the specs and the place that were prepared for.
nb::object run(Prepared& prepared, std::span<const View> operands, std::size_t inputs,
               std::span<const double> scalars = {});

}  // namespace cubefold::python
