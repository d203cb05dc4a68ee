// Reductions by CUB. cub.py compiles those that the cases need, each as a call of peer::reduce.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/functional>
#include <cuda/iterator>
#include <type_traits>

namespace peer {

enum class Form { Whole, Rows, Segments };

/// cub.py declares the same.
struct Arguments {
  void* workspace;  ///< If null, `bytes` is set to the size that it needs and nothing runs.
  std::size_t bytes;
  const void* input;
  void* output;
  int* indices;
  const int* offsets;
  std::int64_t rows;
  std::int64_t length;
  std::int64_t k;
};

/// What sums and products are worked out in: 16-bit floats are widened.
template <class T>
using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

/// An operation, for one type of result, reads each element, merges those into a State, and finishes that.
template <class S, class M>
struct Fold {
  using State = S;
  using Merge = M;
  using Read = void;  // CUB loads whole lines only through a plain pointer
  static State identity() { return {}; }
  __device__ static State finish(State state, std::int64_t /*count*/) { return state; }
};

template <class T>
struct Magnitude {
  __device__ T operator()(T x) const { return x < 0 ? -x : x; }
};
template <class T>
struct Square {
  __device__ T operator()(T x) const { return x * x; }
};

template <class T>
struct sum : Fold<Wide<T>, cuda::std::plus<Wide<T>>> {};
template <class T>
struct mean : sum<T> {
  __device__ static Wide<T> finish(Wide<T> total, std::int64_t count) { return total / count; }
};
template <class T>
struct prod : Fold<Wide<T>, cuda::std::multiplies<Wide<T>>> {
  static Wide<T> identity() { return 1; }
};
template <class T>
struct max : Fold<T, cuda::maximum<>> {
  static T identity() { return cuda::std::numeric_limits<T>::lowest(); }
};
template <class T>
struct min : Fold<T, cuda::minimum<>> {
  static T identity() { return cuda::std::numeric_limits<T>::max(); }
};
template <class T>
struct maxabs : Fold<Wide<T>, cuda::maximum<>> {
  using Read = Magnitude<Wide<T>>;
};
template <class T>
struct l1norm : sum<T> {
  using Read = Magnitude<Wide<T>>;
};
template <class T>
struct l2norm : sum<T> {
  using Read = Square<Wide<T>>;
  __device__ static Wide<T> finish(Wide<T> total, std::int64_t /*count*/) { return cuda::std::sqrt(total); }
};
template <class T>
struct any : Fold<bool, cuda::std::logical_or<bool>> {};

template <bool is_max>
struct Arg {};
template <class T>
using argmax = Arg<true>;
template <class T>
using argmin = Arg<false>;
template <class T>
struct topk {};

template <class Operation, class Result>
struct Finish {
  std::int64_t count;
  __device__ Result operator()(typename Operation::State state) const {
    return Result(Operation::finish(state, count));
  }
};

template <Form form, class Element, template <class> class Named, class Result>
cudaError_t reduce(Named<Result> /*operation*/, Arguments& a) {
  using Operation = Named<Result>;
  const auto input = [elements = static_cast<const Element*>(a.input)] {
    if constexpr (std::is_void_v<typename Operation::Read>) {
      return elements;
    } else {
      return cuda::make_transform_iterator(elements, typename Operation::Read{});
    }
  }();
  const auto output = cuda::make_transform_output_iterator(static_cast<Result*>(a.output),
                                                           Finish<Operation, Result>{a.length});
  const auto call = [&]<class Device>(Device, auto... extents) {
    return Device::Reduce(a.workspace, a.bytes, input, output, extents..., typename Operation::Merge{},
                          Operation::identity());
  };
  if constexpr (form == Form::Whole) {
    return call(cub::DeviceReduce{}, a.length);
  } else if constexpr (form == Form::Rows) {
    return call(cub::DeviceSegmentedReduce{}, a.rows, int(a.length));
  } else {
    return call(cub::DeviceSegmentedReduce{}, a.rows, a.offsets, a.offsets + 1);
  }
}

/// Over rows and segments, `indices` gets pairs of an index and its value.
template <Form form, class Element, bool is_max>
cudaError_t reduce(Arg<is_max> /*operation*/, Arguments& a) {
  const auto call = [&]<class Device>(Device, auto... rest) {
    if constexpr (is_max) {
      return Device::ArgMax(a.workspace, a.bytes, static_cast<const Element*>(a.input), rest...);
    } else {
      return Device::ArgMin(a.workspace, a.bytes, static_cast<const Element*>(a.input), rest...);
    }
  };
  if constexpr (form == Form::Whole) {
    return call(cub::DeviceReduce{}, static_cast<Element*>(a.output), a.indices, a.length);
  } else if constexpr (form == Form::Rows) {
    return call(cub::DeviceSegmentedReduce{}, reinterpret_cast<cuda::std::pair<int, Element>*>(a.indices),
                a.rows, int(a.length));
  } else {
    return call(cub::DeviceSegmentedReduce{}, reinterpret_cast<cub::KeyValuePair<int, Element>*>(a.indices),
                a.rows, a.offsets, a.offsets + 1);
  }
}

/// Of one row, in no order.
template <Form form, class Element, class Result>
cudaError_t reduce(topk<Result> /*operation*/, Arguments& a) {
  namespace execution = cuda::execution;
  return cub::DeviceTopK::MaxPairs(
      a.workspace, a.bytes, static_cast<const Element*>(a.input), static_cast<Element*>(a.output),
      cuda::counting_iterator<int>(0), a.indices, int(a.length), int(a.k),
      execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted));
}

}  // namespace peer
