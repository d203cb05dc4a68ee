#include "initial.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/reduce/problem/shapes.h>

namespace cubefold::python {
namespace {

std::size_t scanned_axis(const Request& scan) {
  const int axis = scan.options.axes ? scan.options.axes->at(0) : 0;
  return axis < 0 ? axis + scan.inputs[0].shape.size() : axis;
}

Extents longer_shape(const Request& scan) {
  Extents shape = scan.inputs[0].shape;
  ++shape[scanned_axis(scan)];
  return shape;
}

/// A view with so many positions along the axis.
TensorSpec cut(const TensorSpec& spec, std::size_t axis, std::int64_t extent) {
  TensorSpec part{spec.type, spec.shape, strides_of(spec)};
  part.shape[axis] = extent;
  return part;
}

}  // namespace

TensorSpec with_initial(const Request& scan, const TensorSpec& output) {
  const Extents shape = longer_shape(scan);
  return output.strides.empty() ? TensorSpec{output.type, shape}
                                : laid_out_like(output.type, shape, output.strides);
}

InitialAndRest split_off_initial(const Request& scan, std::span<const TensorSpec> outputs) {
  const Extents shape = longer_shape(scan);
  if (outputs.size() != 1 || outputs[0].shape != shape) {
    invalid("{}: with include_initial, out must be one array of shape {}", scan.operation.name(),
            shape_text(shape));
  }
  const TensorSpec& whole = outputs[0];
  if (overlaps_itself(whole))
    invalid("{}: out overlaps itself: give each element its own memory", scan.operation.name());
  const std::size_t axis = scanned_axis(scan);
  const Options of_nothing{.axes = Axes{static_cast<int>(axis)}, .strategy = "inferred"};
  return {{scan.operation, {cut(scan.inputs[0], axis, 0)}, of_nothing, {cut(whole, axis, 1)}},
          {scan.operation, scan.inputs, scan.options, {cut(whole, axis, shape[axis] - 1)}},
          element_count(shape) > 0 ? strides_of(whole)[axis] * whole.type.bytes() : 0};
}

void Initial::run_after(const Reduction& rest, const void* input, void* output, Stream stream,
                        Workspace workspace) const {
  rest.run(input, static_cast<char*>(output) + rest_offset, stream, workspace);
  reduction.run(input, output, stream, workspace);
}

}  // namespace cubefold::python
