// The extension module peers._bench: the cases, data, reference, clock and limit of `cubefold bench`, so that
// every library is timed and judged as it would time and judge. _bench.pyi has its types.
#include <cubefold/c/dlpack.h>

#include "bench/judge.h"
#include "bench/timer.h"
#include "io/files.h"
#include "io/text.h"
#include "threads.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

namespace cubefold::bench {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

Device& open(const std::string& name, const std::optional<python::ThreadPool>& pool) {
  return pool ? open_device(name, python::host_with_threads(*pool)) : open_device(name);
}

std::vector<Case> load(const std::string& path, const std::vector<std::string>& families) {
  const std::vector<Case> cases = parse_cases(io::read_text(path), path);
  return families.empty() ? cases : select_families(cases, families);
}

class Suite {
 public:
  Suite(const std::string& path, const std::vector<std::string>& families, const std::string& device_name,
        const std::optional<std::string>& cupti, const std::optional<python::ThreadPool>& pool)
      : device(open(device_name, pool)),
        cases(load(path, families)),
        inputs(device, cases),
        timer(device, cupti) {}

  nb::dict fields(std::size_t i) const {
    const Case& each = cases.at(i);
    const std::vector<TensorSpec> outputs = outputs_of(each);
    nb::dict fields;
    fields["family"] = each.family;
    fields["description"] = describe(each);
    fields["operation"] = each.operation;
    fields["element"] = to_string(each.input.spec.type);
    fields["result"] = to_string(outputs[0].type);
    fields["storage"] = io::parse_extents(each.shape, "shape");
    fields["offset"] = each.input.offset;
    fields["shape"] = each.input.spec.shape;
    fields["strides"] = each.input.spec.strides;
    fields["axes"] = axes_of(each);
    fields["k"] = each.parameters.k;
    fields["correction"] = each.parameters.correction;
    fields["reproducible"] = each.parameters.reproducible;
    fields["is_segmented"] = each.offsets != nullptr;
    fields["bytes"] = bytes_moved(inputs_of(each), outputs);
    return fields;
  }

  nb::list arrays(std::size_t i) {
    const std::vector<View> views = inputs_of(cases.at(i));
    addresses_ = inputs.find(cases[i]);
    nb::list arrays;
    for (std::size_t input = 0; input < views.size(); ++input) {
      const Type type = views[input].spec.type;
      const auto* first = static_cast<const char*>(addresses_.device[input]);
      const auto count = static_cast<std::size_t>(views[input].storage);
      const nb::ndarray<nb::array_api> storage(
          const_cast<char*>(first - views[input].offset * type.bytes()), {count}, nb::find(this), {},
          std::bit_cast<nb::dlpack::dtype>(dlpack::data_type_of(type)),
          device.info().target.backend == Backend::Ptx ? dlpack::cuda : dlpack::cpu);
      arrays.append(nb::cast(storage, nb::rv_policy::reference));
    }
    return arrays;
  }

  nb::tuple judge(std::size_t i, const std::vector<nb::ndarray<nb::ro>>& results, std::int64_t most_results) {
    const std::vector<TensorSpec> outputs = outputs_of(cases.at(i));
    io::Outputs::Contents contents;
    for (const TensorSpec& output : outputs) {
      const nb::ndarray<nb::ro>& result = results.at(contents.size());
      std::vector<char>& bytes = contents.emplace_back(element_count(output.shape) * output.type.bytes());
      if (result.nbytes() != bytes.size()) return nb::make_tuple("a result has the wrong size", 0, false);
      device.download(bytes.data(), result.data(), bytes.size());
    }
    const Judge judge = make_judge(cases[i], addresses_, outputs, most_results);
    return nb::make_tuple(judge.mismatch(contents), judge.unchecked, judge.is_sample);
  }

  Device& device;
  std::vector<Case> cases;
  Inputs inputs;
  Timer timer;

 private:
  std::vector<TensorSpec> outputs_of(const Case& each) const {
    return Reduction(device, request_of(each, "inferred")).outputs();
  }

  Inputs::Addresses addresses_;
};

}  // namespace

NB_MODULE(_bench, module) {
  nb::class_<Suite>(module, "Suite")
      .def(nb::init<const std::string&, const std::vector<std::string>&, const std::string&,
                    const std::optional<std::string>&, const std::optional<python::ThreadPool>&>(),
           "path"_a, "families"_a, "device"_a, "cupti"_a.none(), "thread_pool"_a.none())
      .def("__len__", [](const Suite& suite) { return suite.cases.size(); })
      .def("model", [](const Suite& suite) { return suite.device.info().model; })
      .def("fields", &Suite::fields)
      .def("arrays", &Suite::arrays)
      .def("judge", &Suite::judge)
      .def("limit", [](Suite& suite, std::size_t bytes) { return suite.timer.limit(bytes); })
      .def("time", [](Suite& suite, const nb::callable& call, std::size_t calls) {
        return suite.timer.time([&] { call(); }, calls);
      });
}

}  // namespace cubefold::bench
